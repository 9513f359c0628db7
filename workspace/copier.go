package workspace

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/podhook/podhook/workspace/mirror"
)

const (
	// progressPeriod is how long a copy runs before its first line in the log. The
	// pauses then double, up to maxProgressPause.
	progressPeriod   = 4 * time.Second
	maxProgressPause = 32 * time.Second
	// maxFetchedFile is far above any problem matcher.
	maxFetchedFile = 1 << 20
	// maxListedPaths bounds the paths that a transfer logs, apart from heavy directories.
	maxListedPaths = 5
)

// copier moves files over the agent's stream. Copy uses it for everything, and
// the other strategies for whatever is not on their PVC.
type copier struct {
	plan     Plan
	stateDir string
	log      Log
	// fetchDir, if set, replaces stateDir as the place for the copies that FetchFile makes.
	fetchDir string
}

// client returns a mirror client that reports its progress as activity.
func (c *copier) client(pod Pod, activity string) *mirror.Client {
	began := time.Now()
	return &mirror.Client{
		StateDir:      filepath.Join(c.stateDir, "mirror"),
		Open:          pod.OpenMirror,
		Limits:        mirror.Limits{MaxEntries: int(c.plan.Copy.MaxFiles), MaxBytes: c.plan.Copy.MaxBytes},
		ProgressEvery: progressPeriod,
		Progress:      (&progressLog{log: c.log, activity: activity, began: began}).tick,
		Finished: func(r mirror.Report, err error) {
			slog.Debug(activity, "files", r.Files, "bytes", r.Bytes, "deleted", r.Deleted, "skipped", len(r.Skipped),
				"resumes", r.Resumes, "took", time.Since(began), "error", err)
		},
	}
}

// progressLog writes the progress of one transfer.
type progressLog struct {
	log      Log
	activity string
	began    time.Time
	// ticked is the time so far and due that of the next line, in multiples of progressPeriod.
	ticked, due time.Duration
	// largest is the list of directories last shown.
	largest string
}

func (l *progressLog) tick(p mirror.Progress) {
	if l.ticked += progressPeriod; l.ticked < l.due {
		return
	}
	l.due = l.ticked + min(l.ticked, maxProgressPause)

	size := func(bytes int64) string { return units.BytesSize(float64(bytes)) }
	text := "looking for changes"
	if p.TotalFiles == 1 {
		text, p.LargestDirs = fmt.Sprintf("%s of %s", size(p.Bytes), size(p.TotalBytes)), nil
	} else if p.TotalFiles > 1 {
		text = fmt.Sprintf("%d of %d files, %s of %s", p.Files, p.TotalFiles, size(p.Bytes), size(p.TotalBytes))
	}
	var dirs []string
	for _, dir := range p.LargestDirs {
		dirs = append(dirs, fmt.Sprintf("%q (%d files, %s)", dir.Path, dir.Files, size(dir.Bytes)))
	}
	if largest := strings.Join(dirs, ", "); largest != l.largest {
		text, l.largest = text+"; largest: "+largest, largest
		if l.activity == pullingWorkspace && len(dirs) > 0 && p.LargestDirs[0].Path != "." {
			text += fmt.Sprintf("; to leave a directory in the pod, add a pattern such as %q to PODHOOK_COPY_EXCLUDE", "/"+p.LargestDirs[0].Path+"/")
		}
	}
	l.log.Infof("%s for %.0fs: %s", l.activity, time.Since(l.began).Seconds(), text)
}

func (c *copier) tree(dir string) mirror.Tree {
	return mirror.Tree{Local: dir, Remote: c.plan.Dirs.PodPath(dir), InPlace: c.plan.Action != nil}
}

// inputs returns the trees of the wanted inputs.
func (c *copier) inputs(wanted func(Input) bool) []mirror.Tree {
	layouts := map[InputKind]mirror.Layout{Temp: mirror.Plain, Actions: mirror.Actions, ToolCache: mirror.Once}
	var trees []mirror.Tree
	for _, input := range c.plan.Dirs.Inputs {
		if !wanted(input) {
			continue
		}
		tree := c.tree(input.Path)
		tree.Layout = layouts[input.Kind]
		for _, name := range input.Private {
			tree.Skip = append(tree.Skip, "/"+name)
		}
		trees = append(trees, tree)
	}
	return trees
}

func (c *copier) push(ctx context.Context, pod Pod, trees []mirror.Tree) error {
	if len(trees) == 0 {
		return nil
	}
	const activity = "copying to the pod"
	report, err := c.client(pod, activity).Push(ctx, trees...)
	c.logSkipped(report, "the runner")
	return failed(activity, err)
}

// fetchCopy is FetchFile for a path that the pod may not write on the runner. Unless
// the runner already has the same content there, it gets a copy at another path.
func (c *copier) fetchCopy(ctx context.Context, pod Pod, file string) (string, error) {
	dir, name := path.Split(path.Clean(file))
	copied := mirror.Tree{Local: filepath.Join(cmp.Or(c.fetchDir, c.stateDir), "fetched", rand.Text()), Remote: path.Clean(dir)}
	activity := "copying " + file + " from the pod"
	report, err := c.client(pod, activity).Fetch(ctx, mirror.FetchRequest{Tree: copied, Name: name, MaxBytes: maxFetchedFile, Follow: true})
	if err != nil || len(report.Skipped) > 0 {
		return file, failed(activity, err) // the runner reports the missing file itself
	}
	fetched := filepath.Join(copied.Local, name)
	if sameContent(fetched, c.plan.Dirs.RunnerPath(file)) {
		return file, nil
	}
	return fetched, nil
}

func sameContent(a, b string) bool {
	if info, err := os.Stat(b); err != nil || !info.Mode().IsRegular() || info.Size() > maxFetchedFile {
		return false
	}
	first, errA := os.ReadFile(a)
	second, errB := os.ReadFile(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}

// logSkipped logs the paths that a transfer has skipped for the first time, and that stay in place.
func (c *copier) logSkipped(report mirror.Report, place string) {
	others := 0
	for _, skipped := range report.Skipped {
		switch skipped.Reason {
		case mirror.GitObjects: // every checkout has them, and the runner has no use for them
		case mirror.Heavy:
			c.log.Infof("%q stays in %s because %s, apart from what hashFiles() names. To bring it all back, add %q to PODHOOK_COPY_EXCLUDE or workspace.copy.exclude",
				skipped.Path, place, skipped.Reason, "!/"+skipped.Path)
		default:
			if others++; others <= maxListedPaths {
				c.log.Infof("%q stays in %s because %s", skipped.Path, place, skipped.Reason)
			}
		}
	}
	if others > maxListedPaths {
		c.log.Infof("and %d more paths stay in %s", others-maxListedPaths, place)
	}
	for _, name := range report.Conflicts {
		c.log.Warnf("%q changed both here and in the pod; the local version is kept", name)
	}
}

// failed adds the activity and the next action to a transfer's error.
func failed(activity string, err error) error {
	var file *mirror.Error
	switch {
	case err == nil:
		return nil
	case errors.Is(err, mirror.ErrLimit):
		return fmt.Errorf("%s: %w: leave large directories in the pod with PODHOOK_COPY_EXCLUDE, or raise workspace.copy.maxFiles or maxSize", activity, err)
	case errors.Is(err, mirror.ErrNoSpace) && errors.As(err, &file) && file.InPod:
		return fmt.Errorf("%s: %w: give the pod a larger workspace.copy.volume", activity, err)
	case errors.Is(err, mirror.ErrNoSpace):
		return fmt.Errorf("%s: %w: leave large directories in the pod with PODHOOK_COPY_EXCLUDE, or give the runner more disk space", activity, err)
	}
	return fmt.Errorf("%s: %w", activity, err)
}
