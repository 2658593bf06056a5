package v1alpha1

import "slices"

// SSH says how to log in to the hosts. Host keys are always verified.
type SSH struct {
	SSHLogin `json:",inline"`
	// ConnectTo is what is dialled and looked up in the ssh configuration: the node's Address, or its Name. Default Address.
	// +optional
	ConnectTo SSHTarget `json:"connectTo,omitempty"`
	// SecretRef names a Secret with a private key under ssh-privatekey, and optionally host keys under known_hosts.
	// With it, no file or ssh-agent of the machine that runs Refit is used unless a field names one.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`
	// KnownHosts holds host keys and certificate authorities, in the format of a known_hosts file.
	// +optional
	// +kubebuilder:validation:MaxLength=262144
	KnownHosts string `json:"knownHosts,omitempty"`
	// KnownHostsFile is read in place of those that the ssh configuration names.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	KnownHostsFile string `json:"knownHostsFile,omitempty"`
	// ConfigFile is read in place of ~/.ssh/config.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	ConfigFile string `json:"configFile,omitempty"`
	// Hosts override these settings for single nodes.
	// +optional
	// +listType=map
	// +listMapKey=node
	// +kubebuilder:validation:MaxItems=5000
	Hosts []SSHHost `json:"hosts,omitempty"`
}

// SSHLogin is what can differ from host to host. What is not given comes from the ssh configuration.
type SSHLogin struct {
	// User logs in.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	User string `json:"user,omitempty"`
	// Port is sshd's. Default 22.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
	// IdentityFile is a private key on the machine that runs Refit.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	IdentityFile string `json:"identityFile,omitempty"`
	// JumpHost is [user@]host[:port], or several with commas between them, as for ssh -J.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	JumpHost string `json:"jumpHost,omitempty"`
	// Sudo runs the steps with sudo, which must not ask for a password. Default true, unless the user is root.
	// +optional
	Sudo *bool `json:"sudo,omitempty"`
}

// SSHHost holds the settings of one node.
type SSHHost struct {
	// Node is the node's name, or the address that it reports.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`
	// Address is dialled in place of the node's own.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Address  string `json:"address,omitempty"`
	SSHLogin `json:",inline"`
}

// SSHTarget is what of a node is dialled.
//
// +kubebuilder:validation:Enum=Address;Name
type SSHTarget string

// What can be dialled.
const (
	SSHToAddress SSHTarget = "Address"
	SSHToName    SSHTarget = "Name"
)

// selfContained reports whether logging in takes nothing from the machine that runs Refit. s may be nil.
func (s *SSH) selfContained() bool {
	return s != nil && s.SecretRef != nil && s.IdentityFile+s.KnownHostsFile+s.ConfigFile == "" &&
		!slices.ContainsFunc(s.Hosts, func(h SSHHost) bool { return h.IdentityFile != "" })
}
