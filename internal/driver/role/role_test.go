package role

import "testing"

func TestAnImageIsKnownByAnyPartOfItsPath(t *testing.T) {
	for image, want := range map[string]Role{
		"postgres":                    Database,
		"docker.io/bitnami/redis:7.2": Database,
		"mcr.microsoft.com/mssql/server:2022-latest": Database,
		"mysql@sha256:0123":                          Database,
		"localhost:5000/traefik:v3":                  Proxy,
		"nginx:alpine":                               WebServer,
		"shop/kafka-consumer":                        Other,
		"shop:postgres":                              Other,
		"registry/shop/web":                          Other,
		"":                                           Other,
	} {
		if got := OfImage(image); got != want {
			t.Errorf("%q: got %v, want %v", image, got, want)
		}
	}
}

func TestANameIsKnownByItsLastWord(t *testing.T) {
	for name, want := range map[string]Role{
		"db": Database, "Shop_DB": Database, "shop-redis": Database, "celery-beat": Scheduler, "nginx": Proxy,
		"redis-worker": Other, "dbt": Other, "web-": Other, "": Other,
	} {
		if got := OfName(name); got != want {
			t.Errorf("%q: got %v, want %v", name, got, want)
		}
	}
}

func TestOnlyAProxyIsClearedByHavingReplicas(t *testing.T) {
	if Proxy.Harm(1) == "" || Proxy.Harm(2) != "" || Database.Harm(3) == "" || WebServer.Harm(1) != "" {
		t.Errorf("got %q", []string{Proxy.Harm(1), Proxy.Harm(2), Database.Harm(3), WebServer.Harm(1)})
	}
}

func TestDataPaths(t *testing.T) {
	for target, want := range map[string]bool{
		"/data": true, "/var/lib/mysql/": true, "/app/shop.sqlite3": true, "/database": false, "/code": false, "": false,
	} {
		if got := IsDataPath(target); got != want {
			t.Errorf("%q: got %v, want %v", target, got, want)
		}
	}
}

func TestScratchPaths(t *testing.T) {
	for target, want := range map[string]bool{"/tmp": true, "/app/node_modules": true, "/var/log/nginx": true, "/srv/catalog": false} {
		if got := IsScratchPath(target); got != want {
			t.Errorf("%q: got %v, want %v", target, got, want)
		}
	}
}
