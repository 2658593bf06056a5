//go:build providers

package awsautoscaling

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// This file reads and arranges moto's state without the SDK, and past the front.

// ask sends an action with parameters of the form Name=value. The result may be nil.
func ask(result any, service, action string, parameters ...string) error {
	r := request{service: service, Values: url.Values{"Action": {action}, "Version": {"2011-01-01"}}}
	if service == serviceEC2 {
		r.Set("Version", "2016-11-15")
	}
	for _, parameter := range parameters {
		name, value, _ := strings.Cut(parameter, "=")
		r.Set(name, value)
	}
	answer := r.toMoto()
	if answer.status != http.StatusOK {
		return fmt.Errorf("%s: %d %s", action, answer.status, answer.body)
	}
	if result == nil {
		return nil
	}
	return xml.Unmarshal([]byte(answer.body), result)
}

type instance struct {
	ID        string `xml:"instanceId"`
	State     string `xml:"instanceState>name"`
	Zone      string `xml:"placement>availabilityZone"`
	Subnet    string `xml:"subnetId"`
	Type      string `xml:"instanceType"`
	Lifecycle string `xml:"instanceLifecycle"`
	Tags      []struct {
		Key   string `xml:"key"`
		Value string `xml:"value"`
	} `xml:"tagSet>item"`
}

func (i instance) providerID() string { return "aws:///" + i.Zone + "/" + i.ID }

func (i instance) tag(key string) string {
	for _, tag := range i.Tags {
		if tag.Key == key {
			return tag.Value
		}
	}
	return ""
}

func (i instance) version() string { return i.tag("aws:ec2launchtemplate:version") }

// instancesOf returns all that a launch template has ever made, oldest first.
func instancesOf(templateID string) ([]instance, error) {
	var result struct {
		Instances []instance `xml:"reservationSet>item>instancesSet>item"`
	}
	err := ask(&result, serviceEC2, "DescribeInstances", "MaxResults=1000", "Filter.1.Name=tag:aws:ec2launchtemplate:id", "Filter.1.Value.1="+templateID)
	return result.Instances, err
}

func alive(all []instance) []instance {
	return slices.DeleteFunc(slices.Clone(all), func(i instance) bool { return i.State == "terminated" })
}

type groupState struct {
	MinSize, DesiredCapacity, MaxSize int
	Members                           []string `xml:"Instances>member>InstanceId"`
	Suspended                         []string `xml:"SuspendedProcesses>member>ProcessName"`
	TagKeys                           []string `xml:"Tags>member>Key"`
}

func (g groupState) sizes() sizes { return sizes{g.MinSize, g.DesiredCapacity, g.MaxSize} }

type sizes struct{ min, desired, max int }

func readGroup(name string) (groupState, error) {
	var result struct {
		Group groupState `xml:"DescribeAutoScalingGroupsResult>AutoScalingGroups>member"`
	}
	err := ask(&result, serviceScaling, "DescribeAutoScalingGroups", "AutoScalingGroupNames.member.1="+name)
	return result.Group, err
}
