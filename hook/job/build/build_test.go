package build

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job/build/registry"
	"github.com/podhook/podhook/hook/joblog"
	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/hook/spec/docker"
)

func TestTagCoversEachInput(t *testing.T) {
	tags := map[string]bool{}
	for _, in := range []inputs{
		{Context: "a", Platform: "linux/amd64"},
		{Context: "b", Platform: "linux/amd64"},
		{Context: "a", Platform: "linux/arm64"},
		{Context: "a", Platform: "linux/amd64", Policy: sourcePolicy(config.ImagePatterns{"ubuntu"})},
		{Context: "a", Platform: "linux/amd64", Policy: sourcePolicy(nil)},
	} {
		tag := in.tag(time.Now(), 0)
		if tags[tag] || tag != in.tag(time.Time{}, 0) {
			t.Errorf("the tag of %+v is another's, or depends on the time", in)
		}
		tags[tag] = true
	}
}

func TestTagChangesOncePerPeriod(t *testing.T) {
	const period = 7 * 24 * time.Hour
	random, changeDays := rand.New(rand.NewPCG(1, 2)), map[time.Weekday]bool{}
	for range 50 {
		in, start := inputs{Context: fmt.Sprint(random.Uint64())}, time.Unix(random.Int64N(4e9), 0).UTC()
		changes := 0
		for now := start; now.Before(start.Add(3 * period)); now = now.Add(time.Hour) {
			if in.tag(now, period) != in.tag(now.Add(time.Hour), period) {
				changes, changeDays[now.Weekday()] = changes+1, true
			}
		}
		if _, err := docker.ParseImage("a:" + in.tag(start, period)); err != nil || changes != 3 {
			t.Errorf("%+v: %d changes in 3 periods, error %v", in, changes, err)
		}
	}
	if len(changeDays) != 7 {
		t.Errorf("images are rebuilt only on %v", changeDays)
	}
}

func TestOutput(t *testing.T) {
	var log strings.Builder
	out := &output{log: joblog.NewPlain(&log)}
	for _, part := range []string{"#1 sp", "lit\r\n\n#2 ", strings.Repeat("x", 2*maxLine), "\nerror: failed to solve: no", " luck"} {
		fmt.Fprint(out, part)
	}
	out.flush()
	want := "podhook: #1 split\npodhook: #2 " + strings.Repeat("x", maxLine-3) + "\npodhook: error: failed to solve: no luck\n"
	if diff := cmp.Diff(want, log.String()); diff != "" {
		t.Error(diff)
	}
	if err := out.failure(1, config.Build{}); !spec.IsAuthorError(err) || err.Error() != "no luck" {
		t.Errorf("got %v, want the author's error", err)
	}
	if err := new(output).failure(1, config.Build{}); spec.IsAuthorError(err) || !strings.Contains(err.Error(), "user namespaces") {
		t.Errorf("got %v, want the administrator's error", err)
	}
}

func TestFailureWithoutGit(t *testing.T) {
	for line, advised := range map[string]bool{
		`#6 ERROR: failed to calculate checksum of ref a::b: "/.git": not found`:            true,
		`#6 ERROR: failed to calculate checksum of ref a::b: "/.git/HEAD": not found`:       true,
		`#7 0.1 fatal: not a git repository (or any of the parent directories): .git`:       true,
		`#6 ERROR: failed to calculate checksum of ref a::b: "/.github/scripts": not found`: false,
	} {
		out := &output{log: joblog.NewPlain(io.Discard)}
		fmt.Fprintln(out, line)
		if err := out.failure(1, config.Build{}); strings.Contains(err.Error(), "!.git") != advised {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestManifestFromThePod(t *testing.T) {
	blob := func(digest string, size int64) string { return fmt.Sprintf(`{"digest": %q, "size": %d}`, digest, size) }
	digest := registry.Digest(nil)
	for layers, valid := range map[string]bool{
		blob(digest, 1):                  true,
		blob("sha256:../../secret", 1):   false,
		blob(digest[len("sha256:"):], 1): false,
		blob(digest, -1):                 false,
		blob(digest, maxImageSize):       false,
		strings.Repeat(blob(digest, 1)+",", maxLayers) + blob(digest, 1): false,
	} {
		var m manifest
		text := fmt.Sprintf(`{"schemaVersion": 2, "mediaType": %q, "config": %s, "layers": [%s]}`, registry.ManifestType, blob(digest, 1), layers)
		if err := json.Unmarshal([]byte(text), &m); err != nil {
			t.Fatal(err)
		}
		if _, _, err := m.blobs(); (err == nil) != valid {
			t.Errorf("%.100s: got %v, want valid = %t", layers, err, valid)
		}
	}
}
