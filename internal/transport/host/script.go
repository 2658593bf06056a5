package host

import (
	_ "embed" // for the scripts
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/transport"
)

var (
	//go:embed sh/common.sh
	commonScript string
	//go:embed sh/identify.sh
	identifyScript string
	//go:embed sh/inline.sh
	inlineScript string
	//go:embed sh/journal.sh
	journalScript string
	//go:embed sh/supervise.sh
	superviseScript string
)

var (
	validID       = regexp.MustCompile(`^[-a-zA-Z0-9]{1,255}$`)
	validVariable = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*=`)
)

func validate(c transport.Command) error {
	if (c.ID != "" || c.Resume) && !validID.MatchString(c.ID) {
		return fmt.Errorf("its ID %q is not 1 to 255 letters, digits and hyphens", c.ID)
	}
	if strings.ContainsRune(c.Script+c.BootID, 0) {
		return errors.New("its script or boot ID holds a NUL character")
	}
	for _, entry := range c.Env {
		name, value, _ := strings.Cut(entry, "=")
		if !validVariable.MatchString(entry) {
			return fmt.Errorf("%q is no name for a variable", name)
		}
		if strings.ContainsRune(value, 0) {
			return fmt.Errorf("the variable %s holds a NUL character", name)
		}
	}
	return nil
}

// variables are the inputs of a script.
type variables map[string]string

// program is a script with its inputs. It is one compound command, so a shell that gets only part of it runs nothing.
func program(script string, inputs variables) string {
	var text strings.Builder
	text.WriteString("{\n")
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		text.WriteString(name + "=" + quote(inputs[name]) + "\n")
	}
	return text.String() + commonScript + script + "} </dev/null\n"
}

// identify is a program that ends the shell on any other machine than the one with this identity.
// A boot ID alone cannot show that: the machine may have rebooted.
func identify(m fleet.Identity) string {
	if m.SystemUUID == "" {
		return ""
	}
	return program(identifyScript, variables{"node_boot": m.BootID, "node_uuid": m.SystemUUID})
}

// stepProgram is what the step's own shell reads. Nothing of it appears in the list of processes.
func stepProgram(c transport.Command) string {
	var text strings.Builder
	text.WriteString("{\numask 022\n")
	for _, entry := range c.Env {
		text.WriteString("export " + quote(entry) + "\n")
	}
	// The blank keeps a leading hyphen from being an option of eval.
	return text.String() + "eval " + quote(" "+c.Script) + "\n} </dev/null\n"
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// seconds rounds a timeout up. Zero means no limit.
func seconds(d time.Duration) string {
	return strconv.FormatInt(int64((d+time.Second-1)/time.Second), 10)
}

func flag(set bool) string { return strconv.FormatBool(set) }
