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
            - "**/internal/admission/*.go"
            - "**/internal/apiuse/*.go"
            - "**/internal/fleet/*.go"
            - "**/internal/lifecycle/*.go"
            - "**/internal/news/*.go"
            - "**/internal/placement/*.go"
            - "**/internal/plan/*.go"
            - "**/internal/preflight/*.go"
            - "**/internal/recipe/*.go"
            - "**/internal/sim/*.go"
            - "**/internal/window/*.go"
            - "!$test"
          allow:
            - bytes$
            - cmp$
            - compress/gzip$
            - container/heap$
            - crypto/sha256$
            - embed$
            - encoding/
            - errors$
            - fmt$
            - io$
            - io/fs$
            - iter$
            - maps$
            - math$
            - net/netip$
            - reflect$
            - regexp$
            - slices$
            - strconv$
            - strings$
            - sync$
            - time$
            - time/tzdata$
            - unicode$
            - github.com/google/cel-go/
            - k8s.io/api/
            - k8s.io/apiextensions-apiserver/pkg/apis/
            - k8s.io/apiserver/pkg/admission/plugin/cel$
            - k8s.io/apiserver/pkg/apis/cel$
            - k8s.io/apiserver/pkg/cel
            - k8s.io/client-go/kubernetes/scheme$
            - k8s.io/apimachinery/pkg/
            - k8s.io/component-helpers/
            - refit.dev/refit/api/v1alpha1$
            - refit.dev/refit/internal/admission$
            - refit.dev/refit/internal/apiuse$
            - refit.dev/refit/internal/fleet$
            - refit.dev/refit/internal/lifecycle$
            - refit.dev/refit/internal/placement$
            - refit.dev/refit/internal/plan$
            - refit.dev/refit/internal/preflight$
            - refit.dev/refit/internal/recipe$
            - refit.dev/refit/internal/window$
            - sigs.k8s.io/yaml$
        # Imports run one way.
        adapters:
          files:
            - "**/internal/announce/*.go"
            - "**/internal/dump/*.go"
            - "**/internal/fleetlock/*.go"
            - "**/internal/kube/*.go"
            - "**/internal/probe/*.go"
            - "**/internal/task/*.go"
            - "**/internal/manifest/*.go"
            - "**/internal/observe/*.go"
            - "**/internal/provider/**/*.go"
            - "**/internal/transport/**/*.go"
            - "**/internal/transport/*.go"
            - "**/internal/view/*.go"
            - "**/internal/web/*.go"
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
        path-except: ^internal/(admission|fleet|lifecycle|news|placement|plan|preflight|sim|window)/

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
