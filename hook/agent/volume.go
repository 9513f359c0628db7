package agent

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/workspace/netfs"
)

// maxPaths is how many fit in one request. A path has up to 4 KiB, and is sent as base64.
const maxPaths = wire.MaxRequest / (8 << 10)

// Install copies a binary from the PVC into the pod, and reports whether the pod has it.
func (c *Client) Install(ctx context.Context, root, source, target string) (exists bool, err error) {
	var reply wire.Installed
	err = c.call(ctx, wire.KindInstall, wire.Install{Root: root, Source: source, Target: target}, &reply)
	return reply.Exists, err
}

// WriteTest returns why the volume at dir cannot be written, or "".
func (c *Client) WriteTest(ctx context.Context, dir string) (storageError string, err error) {
	var reply wire.WriteResult
	err = c.call(ctx, wire.KindWriteTest, wire.WriteTest{Dir: dir}, &reply)
	return reply.StorageError, err
}

// Own gives directories to the agent's user.
func (c *Client) Own(ctx context.Context, request wire.Own) error {
	return c.call(ctx, wire.KindOwn, request, &struct{}{})
}

// Grant lets user read the paths below root until the next step starts.
func (c *Client) Grant(ctx context.Context, root string, paths []string, user wire.Account) error {
	for part := range slices.Chunk(paths, maxPaths) {
		if err := c.call(ctx, wire.KindGrant, wire.Grant{Root: root, Paths: part, User: user}, &struct{}{}); err != nil {
			return err
		}
	}
	return nil
}

// Share begins or ends a container action's access to the job's files.
func (c *Client) Share(ctx context.Context, request wire.Share) error {
	return c.call(ctx, wire.KindShare, request, &struct{}{})
}

// Revalidate makes another client's changes to the PVC visible in the pod.
func (c *Client) Revalidate(ctx context.Context, root string, paths []string, trees []netfs.Tree) error {
	for part := range slices.Chunk(paths, maxPaths) {
		if err := c.call(ctx, wire.KindRevalidate, wire.Revalidate{Root: root, Paths: part}, &struct{}{}); err != nil {
			return err
		}
	}
	return c.call(ctx, wire.KindRevalidate, wire.Revalidate{Root: root, Trees: trees}, &struct{}{})
}

// Changes returns the paths below root that the pod has changed in dir since the
// last call. If complete is false, as in the first call, any path may have changed.
func (c *Client) Changes(ctx context.Context, root, dir string) (paths []string, complete bool, err error) {
	// The agent is not trusted, so the list's length in bytes has a limit too.
	const maxParts = 256
	request := wire.ListChanges{Root: root, Dir: dir, ID: rand.Text()}
	for range maxParts {
		var part wire.Changes
		if err := c.call(ctx, wire.KindChanges, request, &part); err != nil {
			return nil, false, err
		}
		if paths = append(paths, part.Paths...); !part.Complete || len(paths) > netfs.MaxChanges {
			break
		}
		if !part.More {
			return paths, true, nil
		}
		request.Offset = len(paths)
	}
	return nil, false, nil
}
