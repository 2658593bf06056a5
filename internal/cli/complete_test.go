package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestCompletionOfFlagsValues(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(kubeconfig, []byte("{clusters: [{name: east}], users: [{name: sam}], contexts: [{name: prod}]}"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", kubeconfig)
	files, nothing := fmt.Sprintf(":%d\n", cobra.ShellCompDirectiveDefault), fmt.Sprintf(":%d\n", cobra.ShellCompDirectiveNoFileComp)
	for line, want := range map[string]string{
		"apply -f": files, "plan --from": files, "plan --html": files, "status --kubeconfig": files, "import launchpad": files,
		"hold --reason": nothing, "apply --wait": nothing, "status --token": nothing, "import launchpad --node": nothing,
		"status --context": "prod\n" + nothing, "status --cluster": "east\n" + nothing, "status --user": "sam\n" + nothing,
	} {
		var out, errs strings.Builder
		Main(t.Context(), append(strings.Fields(cobra.ShellCompRequestCmd+" "+line), ""), Streams{Out: &out, Err: &errs})
		if out.String() != want {
			t.Errorf("after %q it offers %q, want %q: %s", line, &out, want, &errs)
		}
	}
}
