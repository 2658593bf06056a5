//go:build !unix

package terminal

import "os"

// abandoned cannot tell here, so only a write finds a pipe closed.
func abandoned(*os.File) bool { return false }
