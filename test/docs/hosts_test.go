package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEveryFolderOnAHostIsListedForRemoval(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	_, listed, _ := strings.Cut(read("../../docs/operations.md"), "### On the hosts")
	ours := regexp.MustCompile(`/(?:var|run|etc|opt|usr)/(?:[\w.-]+/)*?refit[\w-]*`)
	for _, pattern := range []string{"recipe/lib/*", "recipe/data/*/*", "transport/host/host.go"} {
		files, err := filepath.Glob("../../internal/" + pattern)
		if err != nil || len(files) == 0 {
			t.Fatalf("no file matches %s: %v", pattern, err)
		}
		for _, file := range files {
			for _, path := range ours.FindAllString(read(file), -1) {
				if !strings.Contains(listed, "`"+path+"`") {
					t.Errorf("%s uses %s, which the docs do not list", file, path)
				}
			}
		}
	}
}
