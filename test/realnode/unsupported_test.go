//go:build realnode && !linux

package realnode_test

import "testing"

func TestPlatform(t *testing.T) {
	t.Fatal("real nodes need Linux")
}
