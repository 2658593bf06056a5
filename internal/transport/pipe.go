package transport

import (
	"errors"
	"os"
)

// readSize is how much is read from a pipe at once.
const readSize = 32 << 10

type pipe struct{ r, w *os.File }

// openPipes opens n pipes, or none.
func openPipes(n int) ([]pipe, error) {
	pipes := make([]pipe, 0, n)
	for range n {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, errors.Join(err, closePipes(pipes))
		}
		pipes = append(pipes, pipe{r, w})
	}
	return pipes, nil
}

// closePipes closes the ends that are still open.
func closePipes(pipes []pipe) error {
	var errs []error
	for _, p := range pipes {
		for _, end := range []*os.File{p.r, p.w} {
			if err := end.Close(); !errors.Is(err, os.ErrClosed) {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}
