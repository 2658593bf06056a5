# CONTRIBUTING.md says how to make a release. The owner and the name of the repository come from the git remote.
version: 2
project_name: refit

builds:
  - main: ./cmd/refit
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X refit.dev/refit/internal/cli.releaseVersion=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - name_template: "refit_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    # The program's messages name examples/rbac.yaml and api/crds.
    files: [LICENSE, README.md, examples/*.yaml, examples/dump, api/crds/*.yaml]

checksum:
  name_template: checksums.txt

release:
  draft: true
  prerelease: auto

krews:
  - name: refit
    homepage: '{{ trimsuffix (index (split .ReleaseURL "/releases/") 0) "/-" }}'
    short_description: Upgrade nodes within their disruption budgets
    description: |
      Upgrades the nodes of a cluster, in place or by replacement, as fast as
      the workloads' disruption budgets allow. It says beforehand what will
      break and how long it will take, and at every moment why it is waiting.
    caveats: |
      Where its help or a remedy says "refit", type "kubectl refit".
      For completion, link the plugin under a second name on your PATH:
        cd "${KREW_ROOT:-$HOME/.krew}/bin"
        ln -s kubectl-refit kubectl_complete-refit
    # The manifest is written to dist/krew, and goes to an index by hand.
    skip_upload: true
