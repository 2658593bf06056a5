package launchpad

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"refit.dev/refit/internal/input"
)

// cluster is what matters of a file.
type cluster struct {
	name  string
	hosts []*host
	// repoURL is empty if the file's may hold a secret.
	version, repoURL, channel string
	// products names MKE and MSR, with their versions.
	products       []string
	controllerPort int
	swarmWorkers   bool
	// unread names the fields that are not carried over, those of hosts aside.
	unread []string
}

const defaultRepoURL = "https://repos.mirantis.com"

var (
	apiVersionForm = regexp.MustCompile(`^launchpad\.mirantis\.com/(v1beta[1-3]|v1|mke/v1\.[1-6])$`)
	kindForm       = regexp.MustCompile(`^(mke|mke\+msr|DockerEnterprise|UCP)$`)
	versionForm    = regexp.MustCompile(`^\d{1,9}(\.\d{1,9}){0,3}([-+~a-z][-\w.+~]{0,40})?$`)
	channelForm    = regexp.MustCompile(`^([a-z]{1,20})(?:-([\w.-]{1,100}))?(/[\w.-]{1,20})?$`)
	urlForm        = regexp.MustCompile(`^(https?|file)://[!-~]{1,1000}$`)
	notInName      = regexp.MustCompile(`[^a-z0-9]+`)
)

func read(root *yaml.Node, options Options) (*cluster, error) {
	r := &reader{lookupEnv: options.LookupEnv}
	top := value{reader: r, node: root, line: root.Line}.mapping()
	if v := top.take("apiVersion"); !apiVersionForm.MatchString(v.text()) {
		v.fail("must be one of Launchpad's, from launchpad.mirantis.com/v1beta1 to launchpad.mirantis.com/mke/v1.6")
	}
	if v := top.take("kind"); !kindForm.MatchString(v.text()) {
		v.fail("must be mke or mke+msr")
	}
	name := notInName.ReplaceAllString(strings.ToLower(top.take("metadata").mapping().take("name").text()), "-")
	c := &cluster{name: cmp.Or(strings.Trim(name[:min(len(name), 50)], "-"), "launchpad-mke")}

	spec := top.take("spec").mapping()
	c.readHosts(spec.take("hosts"))
	c.readMKE(spec.take("mke", "ucp").mapping())
	c.readRuntime(spec.take("mcr", "engine").mapping(), options.Version)
	if msr := spec.take("msr", "dtr"); msr.given() {
		c.addProduct("MSR", msr.mapping())
	}
	c.unread = slices.Concat(c.unread, spec.unread("spec."), top.unread(""))
	if r.err != nil {
		return nil, r.err
	}
	return c, c.findNodes(options.Nodes)
}

func (c *cluster) readHosts(hosts value) {
	items := hosts.list()
	if len(items) > maxHosts {
		hosts.fail("has more than the limit of %d hosts", maxHosts)
		return
	}
	for _, item := range items {
		c.hosts = append(c.hosts, readHost(item.mapping()))
	}
	if !slices.ContainsFunc(c.hosts, (*host).manages) {
		hosts.fail("must have a host with the role manager")
	}
}

func (c *cluster) readMKE(mke *mapping) {
	c.addProduct("MKE", mke)
	c.controllerPort, c.swarmWorkers = 443, true
	// Only these flags are expanded. Others hold passwords, whose variables need not be set.
	for _, flag := range mke.take("installFlags").list() {
		name, _, _ := strings.Cut(strings.ReplaceAll(flag.node.Value, " ", "="), "=")
		argument := func() string { return strings.Trim(strings.TrimPrefix(flag.text(), name), `= "'`) }
		switch name {
		case "--swarm-only":
			if argument() != "false" {
				flag.fail("makes all hosts Swarm-only: they are no Kubernetes nodes, so Refit cannot upgrade them")
			}
		case "--controller-port":
			c.controllerPort = cmp.Or(flag.port(argument()), c.controllerPort)
		case "--default-node-orchestrator":
			c.swarmWorkers = argument() != "kubernetes"
		}
	}
}

func (c *cluster) addProduct(name string, product *mapping) {
	if v := product.take("version"); v.given() {
		if version, err := expand(v.node.Value, v.lookupEnv); err == nil && versionForm.MatchString(version) {
			name += " " + version
		}
	}
	c.products = append(c.products, name)
}

func (c *cluster) readRuntime(mcr *mapping, chosen string) {
	version := mcr.take("version")
	if c.version = chosen; chosen == "" {
		c.version = version.matching(versionForm, "a version such as 25.0.8")
	} else if !versionForm.MatchString(chosen) && mcr.err == nil {
		mcr.err = errors.New("--runtime-version must be a version such as 25.0.8, and is " + input.Quote(chosen))
	}
	parts := channelForm.FindStringSubmatch(cmp.Or(mcr.take("channel").matching(channelForm, "a channel such as stable-25.0"), "stable"))
	if parts == nil {
		return
	}
	// From v1.6 the channel alone gives the version. Before, Launchpad joins the two.
	track, series, flavour := parts[1], parts[2], parts[3]
	if c.version = cmp.Or(c.version, series); !versionForm.MatchString(c.version) {
		version.fail("is not given, and the channel names none: give the version to reach with --runtime-version")
	}
	if !strings.HasPrefix(c.version+".", series+".") {
		series = c.version
	}
	c.channel = track + "-" + series + flavour

	c.repoURL = readRepoURL(mcr.take("repoURL"))
	c.unread = mcr.unread(string(mcr.at) + ".")
}

// readRepoURL returns "" for an address that may hold a secret: in a login, a query, or a variable that keeps it out of the file.
func readRepoURL(v value) string {
	if v.given() && hasVariable(v.node.Value) {
		return ""
	}
	url := cmp.Or(v.matching(urlForm, "an address that begins with https://"), defaultRepoURL)
	if strings.ContainsAny(url, "@?#") {
		return ""
	}
	return url
}
