// Package command tests the provider Command against the sandbox's cloud.
package command
