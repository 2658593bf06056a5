version: "2"

run:
  build-tags: [realnode, providers]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nilerr
    - noctx
    - revive
    - unconvert
    - unparam
  settings:
    depguard:
      rules:
        # The core has no client, logger, context or randomness.
        pure:
          list-mode: strict
          files:
            - "**/internal/fleet/*.go"
            - "**/internal/lifecycle/*.go"
            - "**/internal/placement/*.go"
            - "**/internal/plan/*.go"
            - "**/internal/window/*.go"
            - "!$test"
          allow:
            - cmp$
            - crypto/sha256$
            - encoding/
            - fmt$
            - iter$
            - maps$
            - math$
            - net/netip$
            - regexp$
            - slices$
            - strconv$
            - strings$
            - time$
            - time/tzdata$
            - unicode$
            - k8s.io/api/
            - k8s.io/apimachinery/pkg/
            - k8s.io/component-helpers/
            - refit.dev/refit/api/v1alpha1$
            - refit.dev/refit/internal/fleet$
            - refit.dev/refit/internal/lifecycle$
            - refit.dev/refit/internal/placement$
            - refit.dev/refit/internal/window$
        # Imports run one way.
        adapters:
          files:
            - "**/internal/kube/*.go"
            - "**/internal/task/*.go"
            - "**/internal/manifest/*.go"
            - "**/internal/observe/*.go"
            - "**/internal/provider/**/*.go"
            - "**/internal/transport/*.go"
            - "**/internal/view/*.go"
          deny:
            - pkg: refit.dev/refit/internal/cli
            - pkg: refit.dev/refit/internal/engine
        fakes:
          deny:
            - pkg: k8s.io/client-go/kubernetes/fake
              desc: tests use a real API server
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: time is an input of the core
        - pattern: ^metav1\.(Now|NowMicro)$
          msg: time is an input of the core
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: ^internal/(fleet|lifecycle|placement|plan|window)/

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
