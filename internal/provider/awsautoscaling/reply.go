package awsautoscaling

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"refit.dev/refit/internal/fleet"
)

// AWS's error codes, by what they mean for a request.
var (
	// Another instance type, another subnet or another time may do better.
	shortageCodes = []string{
		"InsufficientCapacity", "InsufficientFreeAddressesInSubnet", "InsufficientHostCapacity", "InsufficientInstanceCapacity",
		"InsufficientReservedInstanceCapacity", "InsufficientVolumeCapacity", "InstanceLimitExceeded", "MaxSpotInstanceCountExceeded",
		"ReservationCapacityExceeded", "SpotMaxPriceTooLow", "UnfulfillableCapacity", "VcpuLimitExceeded", "VolumeLimitExceeded",
	}
	// Something is under way.
	busyCodes = []string{codeMismatch, "InvalidInstanceID.NotFound", "ResourceContention", "ScalingActivityInProgress"}
	// The request itself may be fine.
	passingCodes = []string{"ExpiredToken", "RequestExpired", "RequestTimeout"}
)

const (
	codeValidation = "ValidationError"
	// codeMismatch means that an order has an instance, from an earlier template, that is not listed yet.
	codeMismatch = "IdempotentParameterMismatch"
	// codeUnsupported is the answer where a zone does not have an instance type.
	codeUnsupported = "Unsupported"
)

// errStale means that a group does not show Refit's last change to it.
var errStale = errors.New("the group does not show its new size limits yet")

var done = fleet.Reply{Progress: fleet.Done}

func refuse(o *fleet.Objection) fleet.Reply {
	return fleet.Replyf(fleet.Refused, "%s %s: %s", o.Object, o.Message, o.Remedy)
}

// answer turns an error that is AWS's definite word into a reply. Throttling stays
// an error, so that it does not use up the tries that a shortage gets.
func answer(r fleet.Reply, err error) (fleet.Reply, error) {
	switch code := codeOf(err); {
	case err == nil:
		return r, nil
	case errors.Is(err, errStale), slices.Contains(busyCodes, code):
		r.Progress = fleet.Underway
	case slices.Contains(shortageCodes, code):
		r.Progress = fleet.Later
	case throttled(err), slices.Contains(passingCodes, code), !turnedDown(err):
		return fleet.Reply{Machine: r.Machine}, err
	default:
		r.Progress = fleet.Refused
	}
	r.Message = words(err)
	return r, nil
}

// turnedDown reports whether AWS has said that a request had no effect.
func turnedDown(err error) bool {
	code := codeOf(err)
	if code == "" {
		return false
	}
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	return (ok && response.HTTPStatusCode() >= http.StatusBadRequest && response.HTTPStatusCode() < http.StatusInternalServerError) ||
		throttled(err) || slices.Contains(shortageCodes, code) || slices.Contains(busyCodes, code)
}

func throttled(err error) bool {
	_, ok := retry.DefaultThrottleErrorCodes[codeOf(err)]
	return ok
}

func codeOf(err error) string {
	if fault, ok := errors.AsType[smithy.APIError](err); ok {
		return fault.ErrorCode()
	}
	return ""
}

// words leaves out the request's ID, so that one fault always reads the same.
func words(err error) string {
	fault, isFault := errors.AsType[smithy.APIError](err)
	operation, isOperation := errors.AsType[*smithy.OperationError](err)
	if !isFault || !isOperation {
		return err.Error()
	}
	return fmt.Sprintf("%s: %s: %s", operation.Operation(), fault.ErrorCode(), fault.ErrorMessage())
}
