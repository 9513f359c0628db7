package buildcontext

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// archiveOf runs a script in a new work directory, next to which there is a file named
// outside, and returns the checked archive of the Dockerfile that it made.
func archiveOf(t *testing.T, script, dockerfile string, modes Modes) ([]byte, error) {
	t.Helper()
	top := t.TempDir()
	setUp := exec.Command("sh", "-ec", "umask 022; echo secret >outside; touch Dockerfile; mkdir work cache; cd work; "+script)
	setUp.Dir = top
	if out, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var written, copied bytes.Buffer
	work := filepath.Join(top, "work")
	if err := Write(&written, filepath.Join(work, dockerfile), work, filepath.Join(top, "cache")); err != nil {
		return nil, err
	}
	err := Copy(&copied, &written, 100, modes)
	return copied.Bytes(), err
}

// list describes the Dockerfile's content, and each entry of the context.
func list(t *testing.T, archive []byte) (entries []string) {
	t.Helper()
	for in := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return entries
		} else if err != nil {
			t.Fatal(err)
		}
		content, _ := io.ReadAll(in)
		name, inContext := strings.CutPrefix(header.Name, ContextDir+"/")
		switch {
		case header.Name == dockerfileEntry:
			entries = append(entries, "<"+strings.TrimSpace(string(content))+">")
		case !inContext:
		case header.Typeflag == tar.TypeSymlink:
			entries = append(entries, name+"->"+header.Linkname)
		case header.Typeflag == tar.TypeDir:
			entries = append(entries, name+"/")
		case header.Mode != 0o644:
			entries = append(entries, fmt.Sprintf("%s:%o", name, header.Mode))
		default:
			entries = append(entries, name)
		}
	}
}

func TestWrite(t *testing.T) {
	for name, test := range map[string]struct{ script, dockerfile, want, wantErr string }{
		"kinds of file": {
			script: "echo A >Dockerfile; mkdir d empty; touch d/x run \"$(printf '\\377')\"; chmod 4755 run; ln -s ../outside link; ln -s d dirlink; mkfifo pipe",
			want:   "<A> Dockerfile d/ d/x dirlink->d empty/ link->../outside run:755 \xff",
		},
		"another name, in a subdirectory": {
			script: "mkdir sub; echo A >sub/Dockerfile; echo B >sub/Dockerfile.ci; touch above", dockerfile: "./sub/../sub/Dockerfile.ci",
			want: "<B> Dockerfile Dockerfile.ci",
		},
		"an ignore file with a BOM, CRLF and comments": {
			script: `echo A >Dockerfile; mkdir d; touch a.md d/b.md d/c.log; printf '\357\273\277*.md\r\n# c\r\n\r\n**/*.log\r\n/Dockerfile\r\n.dockerignore' >.dockerignore`,
			want:   "<A> d/ d/b.md",
		},
		"exceptions": {
			script: `touch Dockerfile; mkdir -p a/b a/c z/y; touch a/b/keep a/b/drop a/c/drop z/y/drop; printf '*\n!a/b/keep\n' >.dockerignore`,
			want:   "<> a/ a/b/ a/b/keep",
		},
		"the Dockerfile's own ignore file wins": {
			script: "touch Dockerfile a b; echo a >.dockerignore; printf 'b\\n*ocker*' >Dockerfile.dockerignore", want: "<> a",
		},
		".git":                      {script: "mkdir .git; touch Dockerfile .git/config", want: "<> Dockerfile"},
		".git, asked for":           {script: "mkdir .git; touch Dockerfile .git/HEAD; echo '!.git' >.dockerignore", want: "<> .dockerignore .git/ .git/HEAD Dockerfile"},
		"a linked Dockerfile":       {script: "mkdir a; echo A >shared; ln -s ../shared a/Dockerfile", dockerfile: "a/Dockerfile", want: "<A> Dockerfile->../shared"},
		"an action in the cache":    {script: `echo A >../cache/Dockerfile; ln -s "$PWD/../cache" v1`, dockerfile: "v1/Dockerfile", want: "<A> Dockerfile"},
		"a Dockerfile outside":      {script: "ln -s ../outside Dockerfile", wantErr: "outside the work directory"},
		"a context outside":         {script: "ln -s .. up", dockerfile: "up/Dockerfile", wantErr: "outside the work directory"},
		"an ignore file outside":    {script: "touch Dockerfile; ln -s ../outside .dockerignore", wantErr: "outside the work directory"},
		"a pipe as the Dockerfile":  {script: "mkfifo Dockerfile", wantErr: "not a regular file"},
		"a large Dockerfile":        {script: "truncate -s 2M Dockerfile", wantErr: "limit of 1 MiB"},
		"an invalid pattern":        {script: "touch Dockerfile; echo '[' >.dockerignore", wantErr: ".dockerignore: syntax error"},
		"files that are too large":  {script: "touch Dockerfile; truncate -s 60 a b", wantErr: ErrTooLarge.Error()},
		"large files, but excluded": {script: "touch Dockerfile; truncate -s 1G a; echo a >.dockerignore", want: "<> .dockerignore Dockerfile"},
	} {
		t.Run(name, func(t *testing.T) {
			if test.dockerfile == "" {
				test.dockerfile = "Dockerfile"
			}
			archive, err := archiveOf(t, test.script, test.dockerfile, AllModes)
			if (err != nil) != (test.wantErr != "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
				t.Fatalf("got the error %v, want %q", err, test.wantErr)
			}
			if diff := cmp.Diff(test.want, strings.Join(list(t, archive), " ")); err == nil && diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestArchiveDependsOnlyOnWhatIsBuilt(t *testing.T) {
	const base = "echo A >Dockerfile; echo log >.dockerignore; mkdir d; echo x >d/f; ln -s f d/l; "
	for _, modes := range []Modes{AllModes, GitModes} {
		original, _ := archiveOf(t, base, "Dockerfile", modes)
		for change, same := range map[string]bool{
			"touch -d 2001-01-01 d/f d": true, "date >log": true, "chmod g+s d": true, "mkdir .git": true,
			"chmod -R g=u .": modes == GitModes, "chmod -R go= .": modes == GitModes,
			"echo y >d/f": false, "chmod +x d/f": false, "mv d/f d/g": false, "ln -sf g d/l": false, "mkdir e": false, "echo B >Dockerfile": false,
		} {
			changed, err := archiveOf(t, base+change, "Dockerfile", modes)
			if err != nil || bytes.Equal(changed, original) != same {
				t.Errorf("modes %d, after %q: error %v; want the same archive: %t", modes, change, err, same)
			}
		}
	}
}

func TestCopyRefusesWhatWriteNeverWrites(t *testing.T) {
	file := func(name string) *tar.Header { return &tar.Header{Name: name, Typeflag: tar.TypeReg} }
	link := func(name string) *tar.Header {
		return &tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: os.TempDir()}
	}
	many := make([]*tar.Header, maxEntries+1)
	for i := range many {
		many[i] = file(fmt.Sprint("context/", i))
	}
	for name, headers := range map[string][]*tar.Header{
		"an absolute path":      {file("/context/a")},
		"a path that goes up":   {file("context/../context/a")},
		"another directory":     {file("image")},
		"a replaced context":    {link("context")},
		"a path through a link": {link("context/a"), file("context/a/b")},
		"a name used twice":     {link("context/a"), file("context/a")},
		"an ignore file":        {file(dockerfileEntry + ignoreSuffix)},
		"a linked Dockerfile":   {link(dockerfileEntry)},
		"a hard link":           {{Name: "context/a", Typeflag: tar.TypeLink, Linkname: "b"}},
		"a long path":           {file("context/" + strings.Repeat("a", maxPath))},
		"too many entries":      many,
	} {
		var archive bytes.Buffer
		out := tar.NewWriter(&archive)
		for _, header := range headers {
			if err := out.WriteHeader(header); err != nil {
				t.Fatal(err)
			}
		}
		if out.Close(); Copy(io.Discard, &archive, 100, AllModes) == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}
