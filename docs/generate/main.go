// Command generate writes the reference of the commands and of the API into a folder.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"refit.dev/refit/api/crds"
	"refit.dev/refit/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: generate FOLDER")
		os.Exit(2)
	}
	if err := generate(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func generate(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "cli.md"), []byte(commandsPage(cli.Commands())), 0o644),
		os.WriteFile(filepath.Join(dir, "api.md"), []byte(kindsPage(crds.All())), 0o644))
}
