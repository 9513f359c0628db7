package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/podhook/podhook/hook/agent/slots"
	"github.com/podhook/podhook/hook/agent/wire"
)

const (
	// poolWipeTimeout bounds what a start waits for. Provisioning a new PVC is quicker than that.
	poolWipeTimeout = 30 * time.Second
	// poolRemoveTimeout and poolSizeTimeout bound what the end of a job waits for.
	poolRemoveTimeout = 5 * time.Second
	poolSizeTimeout   = 2 * time.Second

	lostAndFound = "lost+found"
)

// MaintainPool carries out one of the verbs of wire.PoolCommand.
func MaintainPool(verb, request string, out io.Writer) (err error) {
	var pvcs []wire.PoolPVC
	if err := json.Unmarshal([]byte(request), &pvcs); err != nil {
		return fmt.Errorf("reading the list of PVCs: %w", err)
	}
	switch verb {
	case wire.PoolPrepare:
		for _, pvc := range pvcs {
			err = errors.Join(err, preparePVC(pvc))
		}
		return err
	case wire.PoolClean:
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		defer stop()
		for _, pvc := range pvcs {
			go removeUnkept(pvc) //nolint:errcheck // what remains counts towards a full PVC
		}
		<-ctx.Done()
		return nil
	case wire.PoolChown:
		for _, pvc := range pvcs {
			for _, request := range pvc.Chown {
				if err := chownVolume(filepath.Join(pvc.Root, request.Dir), request); err != nil {
					return err
				}
			}
		}
		return json.NewEncoder(out).Encode(emptyReply{})
	case wire.PoolFinish:
		usage := make([]wire.PoolUsage, len(pvcs))
		var finishing sync.WaitGroup
		for i, pvc := range pvcs {
			finishing.Go(func() { usage[i] = finishPVC(pvc) })
		}
		finishing.Wait()
		return json.NewEncoder(out).Encode(usage)
	}
	return fmt.Errorf("unknown request %q", verb)
}

func preparePVC(pvc wire.PoolPVC) error {
	// The kubelet gives a subPath's directories the mode of the root, so any user can
	// write them, as on an emptyDir. Without root's access, fsGroup has done that.
	if info, err := os.Stat(pvc.Root); err == nil {
		_ = os.Chmod(pvc.Root, info.Mode()|fs.ModePerm)
	}
	if _, full := fileSystemUse(pvc.Root); pvc.Wipe || full {
		if err := removeWithin(poolWipeTimeout, pvc); err != nil {
			return fmt.Errorf("emptying %s: %w", pvc.Root, err)
		}
	}
	syscall.Umask(0)
	for _, dir := range pvc.Create {
		if err := os.MkdirAll(filepath.Join(pvc.Root, dir), fs.ModePerm); err != nil {
			return err
		}
	}
	if failure := probe(pvc.Root); failure != nil && failure.Op == "write" {
		return fmt.Errorf("writing to %s: %s", pvc.Root, failure.Error)
	}
	return nil
}

// removeUnkept removes the entries of a PVC's root that are not to be kept.
func removeUnkept(pvc wire.PoolPVC) error {
	root, err := os.OpenRoot(pvc.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	entries, err := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		if slices.Contains(pvc.Keep, entry.Name()) {
			continue
		}
		// Only root can remove lost+found, and so only root can have hidden files in it.
		if failure := slots.RemoveAll(root, entry.Name()); entry.Name() != lostAndFound || os.Geteuid() == 0 && !errors.Is(failure, fs.ErrPermission) {
			err = cmp.Or(err, failure)
		}
	}
	return err
}

// removeWithin is removeUnkept with a time limit, after which the process must exit soon.
func removeWithin(limit time.Duration, pvc wire.PoolPVC) error {
	done := make(chan error, 1)
	go func() { done <- removeUnkept(pvc) }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return fmt.Errorf("it took more than %s", limit)
	}
}

func chownVolume(dir string, request wire.PoolOwner) error {
	failure := make(chan error, 1)
	walkTree(dir, nil, true, func(root *os.Root, name string, info fs.FileInfo) {
		if request.From != nil && !ownedBy(info, *request.From) {
			return
		}
		if err := root.Lchown(name, request.UID, request.GID); err != nil && !errors.Is(err, fs.ErrNotExist) {
			select {
			case failure <- err:
			default:
			}
		}
	})
	close(failure)
	return <-failure
}

func finishPVC(pvc wire.PoolPVC) wire.PoolUsage {
	usage := wire.PoolUsage{Sizes: map[string]wire.DirSize{}}
	usage.Empty = removeWithin(poolRemoveTimeout, pvc) == nil && len(pvc.Keep) == 0
	usage.FileSystemBytes, usage.NearlyFull = fileSystemUse(pvc.Root)
	usage.StorageError = storageError(pvc.Root)
	for _, dir := range pvc.Measure {
		ctx, cancel := context.WithTimeout(context.Background(), poolSizeTimeout)
		if size := dirSize(ctx, filepath.Join(pvc.Root, dir)); size != nil {
			usage.Sizes[dir] = *size
		}
		cancel()
	}
	return usage
}

func fileSystemUse(dir string) (bytes int64, nearlyFull bool) {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return 0, false
	}
	low := func(free, total uint64) bool { return free < total/100*(100-wire.PoolFullPercent) }
	return int64(stat.Blocks) * stat.Bsize, low(stat.Bavail, stat.Blocks) || low(stat.Ffree, stat.Files)
}
