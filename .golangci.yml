version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forcetypeassert
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    misspell:
      ignore-rules: [cancelled] # Nomad's spelling
    # Imports run cmd → agent → targets, sources → scaler.
    depguard:
      rules:
        scaler:
          files: ["**/scaler/*.go", "!$test"]
          list-mode: strict
          allow: [cmp$, encoding/json$, errors$, fmt$, maps$, math$, math/big$, slices$, strconv$, strings$, time$]
        contracts:
          files: ["**/targets/*.go", "**/sources/*.go", "**/targets/targettest/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, hpad/scaler$, hpad/targets$]
        drivers-are-named-only-in-cmd:
          files: ["!**/cmd/hpad/*.go", "!$test"]
          deny:
            - pkg: hpad/targets/
            - pkg: hpad/sources/
            - pkg: hpad/agent
        agent-does-no-io:
          files: ["**/agent/*.go", "!$test"]
          deny:
            - pkg: hpad/internal/backend
            - pkg: os
            - pkg: net
  exclusions:
    presets: [std-error-handling]
    rules:
      # These implement tree.Enum, which says what they do.
      - linters: [revive]
        text: "exported method .*\\.Values should have comment"

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [hpad]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
