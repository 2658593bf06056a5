package kubebin

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"runtime"
	"strings"
)

// etcdRelease is the version that goes with DefaultVersion.
const etcdRelease = "3.6.5"

// releases holds the base URLs of the projects' own downloads.
type releases struct {
	kubernetes, etcd string
}

func officialReleases() releases {
	return releases{
		kubernetes: "https://dl.k8s.io/release",
		etcd:       "https://github.com/etcd-io/etcd/releases/download",
	}
}

func (s releases) install(ctx context.Context, r request, dest string) error {
	binary, err := s.download(ctx, r)
	if err != nil {
		return err
	}
	partial := dest + ".partial"
	if err := os.WriteFile(partial, binary, 0o755); err != nil {
		return err
	}
	return os.Rename(partial, dest)
}

func (s releases) download(ctx context.Context, r request) ([]byte, error) {
	if r.name != etcd {
		url := fmt.Sprintf("%s/v%s/bin/linux/%s/%s", s.kubernetes, r.version(), runtime.GOARCH, r.name)
		return getVerified(ctx, url, url+".sha256")
	}
	tag := "v" + cmp.Or(r.version(), etcdRelease)
	dir := fmt.Sprintf("etcd-%s-linux-%s", tag, runtime.GOARCH)
	base := s.etcd + "/" + tag + "/"
	archive, err := getVerified(ctx, base+dir+".tar.gz", base+"SHA256SUMS")
	if err != nil {
		return nil, err
	}
	return extract(archive, dir+"/etcd")
}

func getVerified(ctx context.Context, url, sumsURL string) ([]byte, error) {
	sums, err := get(ctx, sumsURL)
	if err != nil {
		return nil, err
	}
	want, ok := checksumOf(path.Base(url), string(sums))
	if !ok {
		return nil, fmt.Errorf("%s has no checksum for %s", sumsURL, path.Base(url))
	}
	data, err := get(ctx, url)
	if err != nil {
		return nil, err
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(data)); got != want {
		return nil, fmt.Errorf("%s has checksum %s, but %s was published", url, got, want)
	}
	return data, nil
}

// checksumOf reads either a lone digest or the output of sha256sum.
func checksumOf(file, sums string) (string, bool) {
	if fields := strings.Fields(sums); len(fields) == 1 {
		return fields[0], true
	}
	for line := range strings.Lines(sums) {
		if fields := strings.Fields(line); len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == file {
			return fields[0], true
		}
	}
	return "", false
}

func get(ctx context.Context, url string) (body []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, resp.Body.Close()) }()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("get %s: %s", url, resp.Status)
	}
	return io.ReadAll(resp.Body)
}

func extract(archive []byte, name string) ([]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("unpack %s: %w", name, err)
	}
	files := tar.NewReader(unzipped)
	for {
		header, err := files.Next()
		if err != nil {
			return nil, fmt.Errorf("find %s in the archive: %w", name, err)
		}
		if path.Clean(header.Name) == name {
			return io.ReadAll(files)
		}
	}
}
