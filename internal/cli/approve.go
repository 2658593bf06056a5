package cli

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
)

func (a *app) approve() *cobra.Command {
	return &cobra.Command{
		Use:   "approve NAME",
		Short: "Approve the stage that is done, so that the next one may begin",
		Long: `Approve the stage that is done, so that the next one may begin.

The approval is for that one stage of this one round, and does not cut a soak
short. It is recorded under the name that the API server knows you by, for refit
report. It needs no engine. To approve through Git, add status.round.approval to
spec.approvals.`,
		Example: "  refit approve workers",
		Args:    needs("rollout"),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := a.stored(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			round := r.Status.Round
			if round == nil || round.Approval == "" || round.Revision != r.Revision {
				return failed("no stage of the rollout %s waits for an approval, and none can be given ahead; to see where it stands, run: refit status %[1]s", r.Name)
			}
			edits := kube.Edits{api.AnnotationApproved: &round.Approval}
			// The first approver stays on record.
			if r.Annotations[api.AnnotationApproved] != round.Approval {
				if edits[api.AnnotationApprovedBy], err = a.signature(cmd.Context(), round); err != nil {
					return err
				}
			}
			return a.steer(cmd.Context(), r.Name, edits, func(*fleet.Rollout) string {
				if round.State != api.StageAwaitingApproval {
					return fmt.Sprintf("has its stage %d approved, and goes on if that passes its soak.", round.Stage)
				}
				return fmt.Sprintf("has its stage %d approved.", round.Stage)
			})
		},
	}
}

// signature says who approves. An API server that will not tell costs the name, not the approval.
func (a *app) signature(ctx context.Context, round *api.Round) (*string, error) {
	client, err := a.connection.open(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, client.Timeout)
	defer cancel()
	approved := api.Approved{Stage: round.Stage, Token: round.Approval, At: metav1.Now()}
	review, err := client.Core.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		tell(a.Err, "The approval will name nobody, because the API server did not say who you are: %s\n", fleet.Text(err.Error(), 300))
	} else {
		approved.User = review.Status.UserInfo.Username
	}
	text, err := json.Marshal(approved)
	return new(string(text)), err
}

// stored reads one rollout from the cluster.
func (a *app) stored(ctx context.Context, name string) (*fleet.Rollout, error) {
	client, err := a.connection.open(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, client.Timeout)
	defer cancel()
	r, err := client.Rollouts.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unknownRollout(name, err)
	}
	return fleet.NewRollout(r), nil
}
