package main

import (
	"fmt"
	"io"
	"os"
	"text/tabwriter"
)

// unit formats a measured value.
type unit func(float64) string

func seconds(s float64) string {
	if s < 1 {
		return fmt.Sprintf("%.0f ms", s*1000)
	}
	return fmt.Sprintf("%.2f s", s)
}

func mebibytes(bytes float64) string { return fmt.Sprintf("%.1f MiB", bytes/(1<<20)) }
func kibibytes(bytes float64) string { return fmt.Sprintf("%.1f KiB", bytes/(1<<10)) }
func count(n float64) string         { return fmt.Sprintf("%.0f", n) }
func rate(perSecond float64) string  { return fmt.Sprintf("%.0f MB/s", perSecond/1e6) }

// row is a measurement, and perhaps what it is compared with.
type row struct {
	name  string
	value float64
	unit  unit
	// against names the baseline, which has the same unit.
	against  string
	baseline float64
	// goal is the highest acceptable ratio to the baseline, or 0 for none.
	goal float64
}

func (r row) String() string {
	var against, ratio, goal string
	if r.against != "" {
		against = fmt.Sprintf("%s, %s", r.against, r.unit(r.baseline))
		ratio = fmt.Sprintf("%.3g", r.value/r.baseline)
	}
	if r.goal > 0 {
		if goal = fmt.Sprintf("%.3g", r.goal); r.value/r.baseline > r.goal {
			goal += ", missed"
		}
	}
	return fmt.Sprintf("| %s\t| %s\t| %s\t| %s\t| %s\t|", r.name, r.unit(r.value), against, ratio, goal)
}

type table struct{ rows []row }

// add also shows the row at once, since a whole run takes minutes.
func (t *table) add(r row) {
	t.rows = append(t.rows, r)
	fmt.Fprintln(os.Stderr, "bench:", r)
}

// print writes Markdown.
func (t *table) print(out io.Writer) {
	w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprintln(w, "| Case\t| Measured\t| Against\t| Ratio\t| Goal\t|")
	fmt.Fprintln(w, "| ---\t| ---\t| ---\t| ---\t| ---\t|")
	for _, r := range t.rows {
		fmt.Fprintln(w, r)
	}
	_ = w.Flush() // there is nowhere else to report to
}
