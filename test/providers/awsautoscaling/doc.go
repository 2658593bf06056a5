// Package awsautoscaling tests the provider AWSAutoScaling against moto, a
// stand-in for AWS, on loopback. The tests need the build tag providers.
package awsautoscaling
