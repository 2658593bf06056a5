package task

import (
	"context"
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/cel/library"

	"refit.dev/refit/internal/fleet"
)

// maxCost is the API server's own limit for one expression.
const maxCost = 1_000_000

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.Variable("node", cel.MapType(cel.StringType, cel.DynType)), cel.OptionalTypes(), ext.Strings(), library.Quantity())
})

// Compile checks a gate's expression.
func Compile(expression string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if faults := issues.Errors(); len(faults) > 0 {
		return nil, fmt.Errorf("at column %d of the expression: %s", faults[0].Location.Column()+1, faults[0].Message)
	}
	if kind := ast.OutputType(); !kind.IsExactType(cel.BoolType) && !kind.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("the expression gives a value of the type %s, and must give true or false", kind)
	}
	return env.Program(ast, cel.CostLimit(maxCost), cel.InterruptCheckFrequency(100))
}

func (r Runner) evaluate(ctx context.Context, expression, name string) (fleet.Finding, error) {
	program, err := Compile(expression)
	if err != nil {
		return fleet.Finding{}, err
	}
	node, err := r.Cluster.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fleet.Finding{}, err
	}
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(node)
	if err != nil {
		return fleet.Finding{}, err
	}
	switch value, _, err := program.ContextEval(ctx, map[string]any{"node": object}); {
	case err != nil:
		return fleet.Finding{}, fmt.Errorf("the expression has no value: %w", err)
	case value == types.True:
		return passed(), nil
	case value == types.False:
		return failed("the expression is false"), nil
	default:
		return unreadable("the expression gives a value of the type %s, and must give true or false", value.Type().TypeName()), nil
	}
}
