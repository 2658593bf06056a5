// Package realnode runs Kubernetes nodes with a real kubelet and containerd on
// one Linux machine, without changing that machine. It needs root and the build
// tag "realnode":
//
//	go test -tags realnode ./test/realnode/...
//
// There are two layers of isolation. Main runs the whole test binary again in
// fresh network, mount, PID, UTS and IPC namespaces, so that nothing has a route
// out and every link, mount and process ends with the tests. Inside those, each
// boot of a Node gets such namespaces of its own, and a cgroup namespace.
//
// A node's root is a copy-on-write view of the machine's, kept in memory. It
// outlives a reboot; the processes, /run, the network and the boot ID do not.
// In a node, each script in /etc/services.d is a service, `systemctl` and
// `reboot` act on that node alone, and /mnt/releases/VERSION holds the kubelets
// that can be installed. From a test or a Refit step, `node-exec NODE COMMAND...`
// runs a command in a node.
package realnode
