//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"hpad/e2e/internal/lab"
	backend "hpad/internal/backend/nomad"
	"hpad/internal/secret"
)

// tokenWith returns a new token whose one policy has its name.
func tokenWith(t *testing.T, nomad *lab.Nomad, name, rules string) *api.ACLToken {
	t.Helper()
	applyRules(t, nomad, name, rules)
	return createToken(t, nomad, api.ACLToken{Name: name, Policies: []string{name}})
}

func applyRules(t *testing.T, nomad *lab.Nomad, name, rules string) {
	t.Helper()
	_, err := nomad.API.ACLPolicies().Upsert(&api.ACLPolicy{Name: name, Rules: rules}, nil)
	lab.Must(t, err)
}

func createToken(t *testing.T, nomad *lab.Nomad, token api.ACLToken) *api.ACLToken {
	t.Helper()
	token.Type = "client"
	created, _, err := nomad.API.ACLTokens().Create(&token, nil)
	lab.Must(t, err)
	return created
}

// as runs a command with a Nomad token, and returns its output or its error.
func (a *agent) as(token string, args ...string) string {
	return fmt.Sprint(lab.Output([]string{"HPAD_ADDR=" + a.client.Address, "NOMAD_TOKEN=" + token}, append([]string{"hpad"}, args...)...))
}

func (a *agent) awaitAs(token, command string, words ...string) {
	a.t.Helper()
	lab.Await(a.t, "hpad "+command, func() error {
		if out := a.as(token, strings.Fields(command)...); !hasAll(out, words...) {
			return fmt.Errorf("want %q in\n%s", words, out)
		}
		return nil
	})
}

// submitEmbedded registers a job with no replica, whose scaling block has an hpa with the given body.
func submitEmbedded(t *testing.T, nomad *lab.Nomad, namespace, hpa string) *job {
	t.Helper()
	j := newJob(t, nomad)
	j.namespace = namespace
	nomad.Run(t, "namespace", "apply", namespace)
	j.submit("group \"web\" {\ncount = 0\nscaling {\nmin = 0\nmax = 4\npolicy {\nhpa {\n" + hpa + "\n}\n}\n}\n" + noDeployments + workloadTask + "}")
	return j
}

func TestTeamsUseTheirOwnNomadTokens(t *testing.T) {
	t.Parallel()
	lab.RequireNomad(t, "1.7.0", "variable locks")
	nomad := lab.OwnNomad(t, lab.NomadOptions{ACLs: true})
	shop, bank := submitEmbedded(t, nomad, "shop", steadyMemory), submitEmbedded(t, nomad, "bank", steadyMemory)
	invalid := submitEmbedded(t, nomad, "shop", "max_replica = 2").name + ".web"
	submitEmbedded(t, nomad, "bank", "min_replica = 2")
	web := shop.name + ".web"
	alice := tokenWith(t, nomad, "alice", example(t, "guides/teams.md", "hcl team-acl"))
	watcher := tokenWith(t, nomad, "watcher", `namespace "*" { policy = "read" }`)
	applyRules(t, nomad, "anonymous", `namespace "*" { policy = "write" }`)

	// The agent's token has the form of a Nomad token, and must still not reach Nomad.
	const agentToken = "11111111-2222-3333-4444-555555555555"
	address := behindProxy(t, nomad.Address, func(r *http.Request) {
		if strings.Contains(fmt.Sprint(r.Header), agentToken) {
			t.Errorf("Nomad got the agent's token at %s", r.URL)
		}
	})
	own := tokenWith(t, nomad, "hpad", example(t, "guides/teams.md", "hcl agent-acl")+readFile(t, "../configs/nomad/hpad.acl.hcl"))
	env := []string{"NOMAD_ADDR=" + address, "HPAD_NOMAD__TOKEN_FILE=" + lab.Write(t, lab.Dir(t), "token", own.SecretID), "HPAD_NOMAD__DISCOVER=true", "HPAD_TOKEN=" + agentToken}
	leader := startAgentWith(t, env, "--ha")
	leader.awaitLog("leading")
	standby := startAgentWith(t, env, "--ha")
	standby.awaitLog("standing by")
	standby.client.Token = secret.Token{Value: agentToken}
	standby.awaitSyncs(1)

	standby.awaitAs(alice.SecretID, "get -n shop", "shop/"+web, "InvalidPolicy", "max_replica")
	mentions(t, standby.as(alice.SecretID, "describe", invalid), "NOT RUNNING", "InvalidPolicy")
	mentions(t, standby.as(watcher.SecretID, "get"), "shop/"+web, "bank/"+bank.name, "min_replica")
	mentions(t, standby.as(watcher.SecretID, "pause", web), `lacks the capability scale-job in namespace "shop"`)
	mentions(t, standby.as(alice.SecretID, "pause", bank.name+".web"), "no policy named")
	mentions(t, standby.as("", "get"), "needs its token or a Nomad token")
	mentions(t, standby.as("99999999-2222-3333-4444-555555555555", "get"), "refuses NOMAD_TOKEN", "unknown to Nomad")
	mentions(t, standby.as(nomad.Token, "pause", bank.name+".web"), "paused")
	mentions(t, standby.as(alice.SecretID, "deploy", "--", "echo", "deployed"), "deployed<nil>")
	mentions(t, standby.as(alice.SecretID, "pause", web, "--replicas", "1", "--reason", "the sale"), "paused at 1")
	awaitEqual(t, "the count", func() int { return shop.scaleStatus().Desired }, 1)
	for _, command := range []string{"get", "describe", "events", "metrics"} {
		if out := standby.as(alice.SecretID, command); strings.Contains(out, "bank") || !strings.HasSuffix(out, "<nil>") {
			t.Errorf("alice's %s shows\n%s", command, out)
		}
	}

	// The caller's own address crosses the standby, although that has another.
	request, err := http.NewRequest(http.MethodPost, "http://"+standby.client.Address+"/v1/policies/bank/"+bank.name+".web/resume", nil)
	lab.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+agentToken)
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 9)}}
	response, err := (&http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}}).Do(request)
	lab.Must(t, err)
	lab.Must(t, response.Body.Close())
	mentions(t, standby.as(watcher.SecretID, "events"), "resumed by the agent's token from 127.0.0.9")

	lab.Must(t, leader.Stop(syscall.SIGTERM))
	standby.awaitAs(alice.SecretID, "get", fmt.Sprintf(`paused by the Nomad token "alice" (accessor %s) from 127.0.0.1`, alice.AccessorID), ": the sale")
	equal(t, "lines with a token", leader.linesWith(alice.SecretID)+standby.linesWith(alice.SecretID), 0)
	equal(t, "missing rights", leader.linesWith("MissingRight"), 0)

	_, err = nomad.API.ACLTokens().Delete(alice.AccessorID, nil)
	lab.Must(t, err)
	standby.awaitAs(alice.SecretID, "get", "unknown to Nomad")
	_ = nomad.Server.Stop(syscall.SIGKILL)
	standby.awaitAs(watcher.SecretID, "get", "cannot check this token with Nomad")
}

func TestANomadWithoutACLsOpensNoAgent(t *testing.T) {
	t.Parallel()
	a := startAgentWith(t, append(lab.SharedNomad(t).Env(), "HPAD_TOKEN=s3cret", "HPAD_NOMAD__DISCOVER=true", "HPAD_NOMAD__NAMESPACES=[none]"))
	a.awaitAs("99999999-2222-3333-4444-555555555555", "get", "refuses NOMAD_TOKEN", "ACLs are off")
	equal(t, "lines about rights", a.linesWith("right"), 0)
}

// randomRules has few names and capabilities, so that blocks often overlap and tie.
func randomRules(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var rules strings.Builder
	for range 1 + random.IntN(3) {
		fmt.Fprintf(&rules, "namespace %q {\n%s\n", pick("shop", "shop-eu", "bank", "*", "shop*", "*shop", "s*p", "*-eu", "sho*", "*o*", "**"), pick(
			`policy = "read"`, `policy = "write"`, `policy = "scale"`, `policy = "deny"`, `capabilities = ["read-job", "deny"]`,
			`capabilities = ["scale-job"]`, `capabilities = ["submit-job"]`, `capabilities = ["list-jobs"]`, ""))
		if random.IntN(2) == 0 {
			fmt.Fprintf(&rules, "variables {\npath %q { capabilities = [%q] }\n}\n", pick("*", "hpad/*", "hpad/lock", "*lock"), pick("read", "write", "deny"))
		}
		rules.WriteString("}\n")
	}
	return rules.String()
}

func TestATokenHasTheRightsThatNomadGivesIt(t *testing.T) {
	t.Parallel()
	nomad := lab.OwnNomad(t, lab.NomadOptions{ACLs: true})
	cluster, err := backend.New(t.Context(), backend.Config{Address: nomad.Address, Token: nomad.Token})
	lab.Must(t, err)
	expiring := createToken(t, nomad, api.ACLToken{Policies: []string{"none"}, ExpirationTTL: time.Second})
	isAllowed := func(err error) bool { return !strings.Contains(fmt.Sprint(err), "Permission denied") }

	random := rand.New(rand.NewPCG(1, 2))
	verdicts := map[bool]int{}
	for i := range 100 {
		direct, inRole := randomRules(random), randomRules(random)
		name := fmt.Sprint("team", i)
		applyRules(t, nomad, name, direct)
		applyRules(t, nomad, name+"-role", inRole)
		_, _, err := nomad.API.ACLRoles().Create(&api.ACLRole{Name: name, Policies: []*api.ACLRolePolicyLink{{Name: name + "-role"}}}, nil)
		lab.Must(t, err)
		secretID := createToken(t, nomad, api.ACLToken{Policies: []string{name, "missing"}, Roles: []*api.ACLTokenRoleLink{{Name: name}}}).SecretID
		token, err := cluster.LookUp(t.Context(), secretID)
		lab.Must(t, err)

		for _, namespace := range []string{"shop", "shop-eu", "bank", "default"} {
			query := &api.QueryOptions{Namespace: namespace, AuthToken: secretID}
			_, _, readErr := nomad.API.Jobs().Info("missing", query)
			_, _, scaleErr := nomad.API.Jobs().Scale("missing", "web", new(1), "", false, nil, &api.WriteOptions{Namespace: namespace, AuthToken: secretID})
			_, _, variableErr := nomad.API.Variables().Peek("hpad/lock", query)
			got := [...]bool{token.MayRead(namespace), token.MayScale(namespace), token.AllowsVariable(namespace, "hpad/lock", "read")}
			equal(t, fmt.Sprintf("read, scale and variable in %s, under\n%s%s", namespace, direct, inRole), got, [...]bool{isAllowed(readErr), isAllowed(scaleErr), isAllowed(variableErr)})
			verdicts[got[1]]++
		}
	}
	equal(t, fmt.Sprint("whether both verdicts are common in ", verdicts), min(verdicts[true], verdicts[false]) > 50, true)

	awaitEqual(t, "the verdict on an expired token", func() error {
		_, err := cluster.LookUp(t.Context(), expiring.SecretID)
		return err
	}, backend.ErrExpiredToken)
	_, err = cluster.LookUp(t.Context(), "")
	equal(t, "the verdict on no token", err, backend.ErrNotAToken)
}
