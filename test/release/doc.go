// Package release installs Refit as its users do, and upgrades a cluster with each copy. Its tests need the build tag providers.
package release
