package kubebin

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
)

const kubeletURL = "k8s/v1.33.4/bin/linux/" + runtime.GOARCH + "/kubelet"

var oldKubelet = request{name: "kubelet", exact: "1.33.4"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bareMachine has no binaries, no conda and an empty cache. It returns the only
// directory on PATH.
func bareMachine(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	t.Setenv("KUBE_BIN", "")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	return dir
}

func serve(t *testing.T, files map[string]string) (releases, *atomic.Int32) {
	t.Helper()
	tree := fstest.MapFS{}
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.FileServerFS(tree).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return releases{kubernetes: server.URL + "/k8s", etcd: server.URL + "/etcd"}, &requests
}

func digest(content string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
}

func expectBinary(t *testing.T, r request, official releases, want string) {
	t.Helper()
	path, err := find(t.Context(), r, official)
	if err != nil {
		t.Error(err)
		return
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want || !isExecutable(path) {
		t.Errorf("%s holds %q (%v), want an executable with %q", path, got, err, want)
	}
}

func writeScript(t *testing.T, dir, name, body string) string {
	t.Helper()
	script := "#!/bin/sh\n" + body + "\n"
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o755))
	return script
}

func TestConcurrentCallersDownloadOnce(t *testing.T) {
	bareMachine(t)
	official, requests := serve(t, map[string]string{kubeletURL: "binary", kubeletURL + ".sha256": digest("binary")})
	var callers sync.WaitGroup
	for range 5 {
		callers.Go(func() { expectBinary(t, oldKubelet, official, "binary") })
	}
	callers.Wait()
	if got := requests.Load(); got != 2 {
		t.Errorf("%d requests, want one for the binary and one for its checksum", got)
	}
}

func TestUnverifiedDownloadsAreRefused(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"was published":   {kubeletURL: "damaged", kubeletURL + ".sha256": digest("binary")},
		"has no checksum": {kubeletURL: "binary", kubeletURL + ".sha256": ""},
		"404":             {kubeletURL: "binary"},
	} {
		t.Run(want, func(t *testing.T) {
			bareMachine(t)
			official, _ := serve(t, files)
			// The second call would find anything that the first had cached.
			for range 2 {
				if path, err := find(t.Context(), oldKubelet, official); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("find = %q, %v", path, err)
				}
			}
		})
	}
}

func TestEtcdComesOutOfItsArchive(t *testing.T) {
	bareMachine(t)
	dir := "etcd-v" + etcdRelease + "-linux-" + runtime.GOARCH
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	must(t, files.AddFS(fstest.MapFS{dir + "/README.md": {Data: []byte("text")}, dir + "/etcd": {Data: []byte("binary")}}))
	must(t, files.Close())
	must(t, zipped.Close())

	base := "etcd/v" + etcdRelease + "/"
	official, _ := serve(t, map[string]string{
		base + dir + ".tar.gz": archive.String(),
		base + "SHA256SUMS":    digest("other") + "  other.zip\n" + digest(archive.String()) + "  " + dir + ".tar.gz\n",
	})
	expectBinary(t, request{name: etcd}, official, "binary")
}

func TestKubeBinWinsUnlessItsVersionDiffers(t *testing.T) {
	bareMachine(t)
	dir := t.TempDir()
	t.Setenv("KUBE_BIN", dir)
	local := writeScript(t, dir, "kubelet", "echo Kubernetes v1.35.0")
	official, _ := serve(t, map[string]string{kubeletURL: "binary", kubeletURL + ".sha256": digest("binary")})

	expectBinary(t, request{name: "kubelet"}, official, local)
	expectBinary(t, request{name: "kubelet", exact: "1.35.0"}, official, local)
	expectBinary(t, oldKubelet, official, "binary")
}

func TestFailingCondaFallsBackToTheRelease(t *testing.T) {
	writeScript(t, bareMachine(t), "micromamba", "exit 1")
	official, _ := serve(t, map[string]string{kubeletURL: "binary", kubeletURL + ".sha256": digest("binary")})
	expectBinary(t, oldKubelet, official, "binary")
}

func TestOnlyTheRealThingIsTakenFromPath(t *testing.T) {
	genuine, err := Find(t.Context(), kubectl)
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	otherProgram, err := os.ReadFile(self)
	must(t, err)

	for name, test := range map[string]struct {
		install func(path string) error
		taken   bool
	}{
		"genuine": {func(path string) error { return os.Symlink(genuine, path) }, true},
		"script": {func(path string) error {
			return os.WriteFile(path, []byte("#!/bin/sh\necho v"+DefaultVersion+"\n"), 0o755)
		}, false},
		"multi-call link": {func(path string) error { return os.Symlink(self, path) }, false},
		"dispatcher":      {func(path string) error { return os.WriteFile(path, otherProgram, 0o755) }, false},
	} {
		path := filepath.Join(t.TempDir(), kubectl)
		must(t, test.install(path))
		if got := isGenuine(kubectl, path); got != test.taken {
			t.Errorf("%s: isGenuine = %v", name, got)
		}
	}
}

func TestAcceptedVersions(t *testing.T) {
	for version, want := range map[string]bool{"1.34.0": true, "1.33.4": false, "1.34.1-dispatcher": false, "1.34.3+k3s1": false, "": false} {
		if got := (request{name: kubectl}).accepts(version); got != want {
			t.Errorf("accepts(%q) = %v", version, got)
		}
	}
}

func TestBadRequests(t *testing.T) {
	bareMachine(t)
	if _, err := Find(t.Context(), "helm"); err == nil || !strings.Contains(err.Error(), "unknown binary") {
		t.Errorf("an unknown name: %v", err)
	}
	if _, err := FindVersion(t.Context(), "helm", "latest"); err == nil || !strings.Contains(err.Error(), "form") {
		t.Errorf("a bad version: %v", err)
	}
}
