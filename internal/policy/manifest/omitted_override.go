package manifest

import (
	"fmt"

	"hpad/internal/policy/composefile"
	"hpad/internal/tree"
)

// OmittedPolicies finds each service's x-hpa in an override file that a project was started without.
// Such a policy does not apply, since the deploy may have left the file out on purpose.
func OmittedPolicies(started composefile.Location) map[string]tree.Pos {
	override := started.OmittedOverride()
	if override == "" {
		return nil
	}
	// A file that is no part of the project may have mistakes, and then shows no policy.
	files, _ := composefile.ReadFiles(composefile.Location{Files: []string{override}})
	places := map[string]tree.Pos{}
	for _, file := range files {
		for _, document := range file.Documents {
			for _, service := range document.Get("services").Entries() {
				if len(service.Value.Get(ComposeKey).Entries()) > 0 {
					places[service.Key] = service.Pos
				}
			}
		}
	}
	return places
}

// OmittedPolicyAdvice says what to do about one of [OmittedPolicies]. Compose sees no change in an x-hpa, so a plain deploy would do nothing.
func OmittedPolicyAdvice(service string) string {
	return fmt.Sprintf("its %s is not in effect, since the project was started without this file: run `docker compose up -d --force-recreate %s`", ComposeKey, service)
}
