// Package karpenter tests the provider Karpenter against the real Karpenter and its KWOK cloud provider.
//
//	go test -tags providers ./test/providers/karpenter/...
package karpenter
