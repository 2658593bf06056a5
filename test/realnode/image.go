//go:build realnode && linux

package realnode

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"runtime"
	"strings"
)

// BusyboxImage is on every node. It has busybox's applets in /bin, sleeps by
// default, and so serves as the pause image too.
const BusyboxImage = "refit.invalid/busybox:local"

// image is a container image made from files of this machine.
type image struct {
	name    string
	command []string
	files   map[string]string // path in the image -> executable to copy there
	links   map[string]string // path in the image -> target
}

func busyboxImage(ctx context.Context, busybox string) (image, error) {
	applets, err := output(ctx, busybox, "--list")
	if err != nil {
		return image{}, err
	}
	links := map[string]string{}
	for applet := range strings.FieldsSeq(applets) {
		if applet != "busybox" {
			links[path.Join("bin", applet)] = "busybox"
		}
	}
	return image{
		name:    BusyboxImage,
		command: []string{"/bin/sleep", "2147483647"},
		files:   map[string]string{"bin/busybox": busybox},
		links:   links,
	}, nil
}

// archive returns the image in the format of `docker save`, which `ctr images import` reads.
func (i image) archive() ([]byte, error) {
	files := map[string][]byte{}
	for name, source := range i.files {
		content, err := os.ReadFile(source)
		if err != nil {
			return nil, err
		}
		files[name] = content
	}
	layer, err := tarball(files, i.links)
	if err != nil {
		return nil, err
	}
	config, err := json.Marshal(map[string]any{
		"os":           "linux",
		"architecture": runtime.GOARCH,
		"config":       map[string]any{"Cmd": i.command, "Env": []string{"PATH=/bin"}},
		"rootfs":       map[string]any{"type": "layers", "diff_ids": []string{fmt.Sprintf("sha256:%x", sha256.Sum256(layer))}},
	})
	if err != nil {
		return nil, err
	}
	manifest, err := json.Marshal([]map[string]any{
		{"Config": "config.json", "RepoTags": []string{i.name}, "Layers": []string{"layer.tar"}},
	})
	if err != nil {
		return nil, err
	}
	return tarball(map[string][]byte{"manifest.json": manifest, "config.json": config, "layer.tar": layer}, nil)
}

func tarball(files map[string][]byte, links map[string]string) ([]byte, error) {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for name, content := range files {
		if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(content); err != nil {
			return nil, err
		}
	}
	for name, target := range links {
		if err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return buf.Bytes(), nil
}
