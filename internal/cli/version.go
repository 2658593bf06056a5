package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"refit.dev/refit/internal/fleet"
)

// build is the answer of "refit version".
type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this program",
		Example: "  refit version\n  refit version -o json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			b := build{Version: ownVersion(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			return show(a, b, fmt.Sprintf("refit %s (%s, %s)\n", b.Version, b.Go, b.Platform))
		},
	}
}

// releaseVersion is set by the linker, in "make image" and by GoReleaser.
var releaseVersion string

// ownVersion is the release's version, else the module's as the Go toolchain has recorded it.
func ownVersion() string {
	var version string
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
	}
	return fleet.Text(cmp.Or(releaseVersion, version, "(devel)"), 128)
}
