package gc

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/podhook/podhook/hook/joblog"
)

// Action is what gc did with an object.
type Action string

// The actions.
const (
	Kept        Action = "kept"
	Removed     Action = "removed"
	WouldRemove Action = "would-remove"
	Failed      Action = "failed"
)

// Report is the outcome of a Run.
type Report struct {
	DryRun  bool     `json:"dryRun"`
	Objects []Object `json:"objects"`
	// Errors is empty if all went well.
	Errors []string `json:"errors"`
	// Warnings name what was not checked, and may not exist.
	Warnings []string `json:"warnings,omitempty"`
}

// Object is a pod, a Secret, a pooled PVC or a reusable checkout (kind "slot"). A checkout's
// name is its PVC and its path there.
type Object struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Action    Action `json:"action"`
	Reason    string `json:"reason"`
}

// add records a verdict, and the error from carrying it out.
func (r *Report) add(object Object, v verdict, err error) {
	switch object.Reason = v.reason; {
	case err != nil:
		object.Action = Failed
		r.fail(fmt.Errorf("removing %s %s: %w", object.Kind, object.Name, err))
	case !v.remove:
		object.Action = Kept
	case r.DryRun:
		object.Action = WouldRemove
	default:
		object.Action = Removed
	}
	r.Objects = append(r.Objects, object)
}

func (r *Report) fail(err error) {
	if err != nil {
		r.Errors = append(r.Errors, err.Error())
	}
}

// WriteText writes the objects as a table, and leaves the errors and warnings to the caller.
func (r Report) WriteText(out io.Writer) error {
	table, count := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), map[Action]int{}
	if len(r.Objects) > 0 {
		fmt.Fprintln(table, "ACTION\tNAMESPACE\tOBJECT\tREASON")
	}
	for _, o := range r.Objects {
		count[o.Action]++
		fmt.Fprintf(table, "%s\t%s\t%s/%s\t%s\n", o.Action, o.Namespace, o.Kind, o.Name, joblog.OneLine(o.Reason))
	}
	if r.DryRun {
		fmt.Fprintf(table, "%d to remove, %d kept (dry run)\n", count[WouldRemove], count[Kept])
	} else {
		fmt.Fprintf(table, "%d removed, %d kept, %d failed\n", count[Removed], count[Kept], count[Failed])
	}
	return table.Flush()
}
