package preflight

import (
	"fmt"
	"maps"
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/placement"
	"refit.dev/refit/internal/plan"
)

// volumesOf returns the CSI volumes that a pod takes along when it moves.
func (r *run) volumesOf(p *fleet.Pod) (volumes []*fleet.Volume) {
	for _, claim := range p.Claims {
		if v := r.Fleet.VolumeOf(p, claim); v != nil && v.Driver != "" && !p.Finished() {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

// localVolumes reports the data that a replacement is allowed to lose. What it is not allowed to is among the node's obstacles.
func (r *run) localVolumes() {
	for c, t := range r.tenants {
		for _, claim := range t.Pod.Claims {
			v := r.Fleet.VolumeOf(t.Pod, claim)
			if c.Replaces && r.Rollout.Replace.OnLocalVolume == api.RiskProceed && v.LocalTo(c.Node) && !slices.Contains(t.Pod.Needs.EphemeralClaims, claim) {
				r.addAt(c, Finding{ID: api.FindingLocalData, Severity: Warning, Object: "persistentvolume " + v.Name,
					Message: "the local volume of " + t.Pod.Ref() + " is lost with the machine", Fix: "Move the data first, or upgrade the node in place."})
			}
		}
	}
}

// drivers reports the volumes that could not be unmounted here, or attached anywhere else.
func (r *run) drivers() {
	hosts := map[string]int{}
	for _, n := range r.Fleet.Nodes() {
		for _, driver := range r.Fleet.Drivers[n.Name] {
			hosts[driver]++
		}
	}
	var room *slots
	for _, c := range r.Due {
		moving := map[area][]cargo{}
		for _, t := range c.Tenants {
			for _, v := range r.volumesOf(t.Pod) {
				r.driver(c, t.Pod, v, hosts)
				if _, limited := r.Fleet.AttachLimits[c.Name][v.Driver]; limited && !c.Surges() && !v.LocalTo(c.Node) {
					moving[areaOf(v, c.Node)] = append(moving[areaOf(v, c.Node)], cargo{t.Pod, v.Name})
				}
			}
		}
		for a, volumes := range moving {
			if room == nil {
				room = &slots{r, placement.New(r.Fleet, nil), map[destination]int{}}
			}
			room.attachLimit(c, a, volumes)
		}
	}
}

func (r *run) driver(c *plan.Candidate, p *fleet.Pod, v *fleet.Volume, hosts map[string]int) {
	f := Finding{ID: api.FindingCSIDriverMissing, Severity: Blocker, Object: "persistentvolume " + v.Name}
	switch here := slices.Contains(r.Fleet.Drivers[c.Name], v.Driver); {
	case hosts[v.Driver] == 0:
		f.Message = fmt.Sprintf("no node has registered its CSI driver %s, so %s could not mount it again", v.Driver, p.Ref())
		if len(hosts) > 0 {
			f.Message += "; those that are registered are " + fleet.Sample(slices.Sorted(maps.Keys(hosts)), 4)
		}
		f.Fix = "Install that driver. If it was renamed, run it under the old name too, or migrate the volume."
	case !here && c.Ready:
		f.Message = fmt.Sprintf("its CSI driver %s is not registered on %s, so %s could not unmount it", v.Driver, c.Name, p.Ref())
		f.Fix = "Bring the driver's pod on that node back."
	case here && hosts[v.Driver] == 1 && !c.Surges() && !v.LocalTo(c.Node) && !bound(c, p):
		f.Message = fmt.Sprintf("its CSI driver %s is registered only on %s, so %s could not mount it where it is scheduled next", v.Driver, c.Name, p.Ref())
		f.Fix = "Run the driver on the other nodes too, or tie the pod to this one."
	default:
		return
	}
	r.addAt(c, f)
}
