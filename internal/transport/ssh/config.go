package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const maxIncludeDepth = 16

var (
	// firstWins and cumulative are the keywords that say where to connect, whom to trust and how to log in. Others are passed over.
	firstWins = []string{
		"hostname", "user", "port", "identitiesonly", "identityagent", "proxyjump", "hostkeyalias", "userknownhostsfile", "globalknownhostsfile",
		"proxycommand", "canonicalizehostname", "revokedhostkeys", "bindaddress", "bindinterface",
	}
	cumulative = []string{"identityfile", "certificatefile"}
)

// option is a keyword's value in an ssh configuration.
type option struct {
	// keyword is spelt as it was written, and where is its file and line.
	keyword, where string
	args           []string
}

// config is what an ssh configuration says about one host, by the rules of ssh_config(5).
type config struct {
	machine Machine
	// alias is the host's name before HostName changes it.
	alias   string
	options map[string]option
	// wantsFinal means that a Match final has asked for a second pass, and final that this is it.
	wantsFinal, final bool
}

// scope says whether the lines of a Host or Match block apply.
type scope struct {
	excluded bool
	// doubt names a Match criterion that Refit cannot evaluate, and on which that depends.
	doubt string
}

func (s scope) within(outer scope) scope {
	return scope{s.excluded || outer.excluded, cmp.Or(s.doubt, outer.doubt)}
}

func (c *config) first(keyword string) string {
	if args := c.options[keyword].args; len(args) > 0 {
		return args[0]
	}
	return ""
}

// preset gives a keyword a value that no file can change, as ssh's command line does.
func (c *config) preset(keyword, value string) {
	if value != "" {
		c.options[keyword] = option{keyword: keyword, where: "inPlace.ssh", args: []string{value}}
	}
}

func (c *config) hostname() string {
	return strings.NewReplacer("%%", "%", "%h", c.alias).Replace(cmp.Or(c.first("hostname"), "%h"))
}

// load has readAll read the files, and again if they ask for a final pass. In that one a Host line matches the HostName.
func (c *config) load(readAll func() error) error {
	if err := readAll(); err != nil || !c.wantsFinal {
		return err
	}
	c.preset("hostname", strings.ReplaceAll(c.hostname(), "%", "%%"))
	c.final = true
	return readAll()
}

// subject is what a Host line is matched against.
func (c *config) subject() string {
	if c.final {
		return strings.ToLower(c.hostname())
	}
	return c.alias
}

// readIfThere reads one of ssh's default files.
func (c *config) readIfThere(dir, name string) error {
	file := filepath.Join(dir, name)
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return c.read(file, dir, scope{}, 0)
}

// read adds a file. base is where its relative Includes are.
func (c *config) read(file, base string, outer scope, depth int) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("read the ssh configuration: %w", err)
	}
	current := outer
	for i, line := range strings.Split(string(text), "\n") {
		o, err := parseLine(line)
		o.where = fmt.Sprintf("%s:%d", file, i+1)
		keyword := strings.ToLower(o.keyword)
		structural := keyword == "host" || keyword == "match" || keyword == "include"
		switch {
		case !structural && !slices.Contains(firstWins, keyword) && !slices.Contains(cumulative, keyword):
			continue
		case keyword == "proxycommand":
			// Its value is a shell's business.
			err = c.set(keyword, o, current)
		case err != nil:
		case len(o.args) == 0:
			err = fmt.Errorf("%s has no value", o.keyword)
		case keyword == "host":
			current = scope{excluded: !matchesList(o.args, c.subject())}.within(outer)
		case keyword == "match":
			current = c.match(o).within(outer)
		case keyword == "include":
			err = c.include(o, base, current, depth+1)
		default:
			err = c.set(keyword, o, current)
		}
		if err != nil {
			if keyword == "include" && depth > 0 {
				return err
			}
			return fmt.Errorf("%s: %w", o.where, err)
		}
	}
	return nil
}

func (c *config) set(keyword string, o option, in scope) error {
	slot := keyword
	if keyword == "proxycommand" {
		// Whichever of the two comes first wins.
		slot = "proxyjump"
	}
	old, taken := c.options[slot]
	if in.excluded || (taken && !slices.Contains(cumulative, keyword)) {
		return nil
	}
	if in.doubt != "" {
		return fmt.Errorf("%s may apply to %s, depending on %s, which Refit cannot evaluate; use a Host block, or name another file in inPlace.ssh.configFile",
			o.keyword, c.alias, in.doubt)
	}
	o.args = slices.Concat(old.args, slices.DeleteFunc(o.args, func(arg string) bool { return slices.Contains(old.args, arg) }))
	c.options[slot] = o
	return nil
}

func (c *config) include(o option, base string, in scope, depth int) error {
	if in.excluded {
		return nil
	}
	if depth > maxIncludeDepth {
		return fmt.Errorf("the Include at %s is nested more than %d deep", o.where, maxIncludeDepth)
	}
	for _, pattern := range o.args {
		pattern, err := c.expand(pattern)
		if err != nil {
			return err
		}
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(base, pattern)
		}
		files, err := filepath.Glob(pattern)
		if err != nil {
			return fmt.Errorf("%s: %w", pattern, err)
		}
		for _, file := range files {
			if passedOver(pattern, file) {
				continue
			}
			if err := c.read(file, base, in, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

// passedOver reports whether ssh would not read a match of filepath.Glob: a folder, a broken link, or a hidden name that a wildcard has found.
func passedOver(pattern, file string) bool {
	if info, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) || (err == nil && info.IsDir()) {
		return true
	}
	hidden := func(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }
	for pattern, file = filepath.Clean(pattern), filepath.Clean(file); file != filepath.Dir(file); pattern, file = filepath.Dir(pattern), filepath.Dir(file) {
		if hidden(file) && !hidden(pattern) {
			return true
		}
	}
	return false
}

// match evaluates the criteria of a Match line. It runs no command.
func (c *config) match(o option) (s scope) {
	subjects := map[string]string{
		"host": strings.ToLower(c.hostname()), "originalhost": strings.ToLower(c.alias),
		"user": cmp.Or(c.first("user"), c.machine.User), "localuser": c.machine.User,
	}
	for args := o.args; len(args) > 0; {
		word, negated := strings.CutPrefix(args[0], "!")
		name, value, joined := strings.Cut(word, "=")
		name, args = strings.ToLower(name), args[1:]
		if !joined && len(args) > 0 && name != "all" && name != "canonical" && name != "final" {
			value, args = args[0], args[1:]
		}
		if strings.HasSuffix(name, "host") {
			value = strings.ToLower(value)
		}
		subject, known := subjects[name]
		switch {
		case name == "all":
			s.excluded = s.excluded || negated
		case name == "final", name == "canonical":
			c.wantsFinal = c.wantsFinal || name == "final"
			s.excluded = s.excluded || c.final == negated
		case known:
			s.excluded = s.excluded || matchesList(strings.Split(value, ","), subject) == negated
		default:
			s.doubt = fmt.Sprintf("Match %s at %s", name, o.where)
		}
	}
	return s
}

// unsupported refuses what would make ssh take another way or trust other keys than Refit does.
func (c *config) unsupported() error {
	if o := c.options["proxyjump"]; strings.EqualFold(o.keyword, "proxycommand") && c.first("proxyjump") != "none" {
		return fmt.Errorf("%s: Refit runs no ProxyCommand; use ProxyJump, or set inPlace.ssh.jumpHost, which may be none", o.where)
	}
	for _, keyword := range []string{"canonicalizehostname", "revokedhostkeys", "bindaddress", "bindinterface"} {
		if o, set := c.options[keyword]; set && !slices.Contains([]string{"no", "false", "none"}, strings.ToLower(c.first(keyword))) {
			return fmt.Errorf("%s: Refit does not support %s; leave it out for %s, or name another file in inPlace.ssh.configFile", o.where, o.keyword, c.alias)
		}
	}
	return nil
}
