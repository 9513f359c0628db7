package images

import (
	"archive/tar"
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/podhook/podhook/test/cluster/cache"
)

// layerLifetime is how long an unused layer stays in the cache. Each build of podhook makes a new one.
const layerLifetime = 48 * time.Hour

// blob is a layer's tar file in the cache.
type blob struct {
	oci.Descriptor
	path string
}

// storeLayer returns the tar file of the entries, and writes it if the cache has none.
// The cache's key takes a local file's size and time for its bytes; the digest is of the bytes alone.
func storeLayer(ctx context.Context, c *cache.Cache, image string, entries []entry) (blob, error) {
	key := digest.SHA256.Digester()
	for _, e := range entries {
		fmt.Fprintf(key.Hash(), "%d %q %q %d %d %d %d %d\n", e.kind, e.path, e.source, e.mode, e.uid, e.gid, e.size, e.modified)
		if e.capabilities != 0 {
			fmt.Fprintln(key.Hash(), e.capabilities)
		}
	}
	dir, err := c.Entry(ctx, "layers/"+key.Digest().Encoded(), func(dir string) error {
		c.Log.Printf("assembling a layer of the image %s", image)
		pruneLayers(filepath.Dir(dir))
		return writeLayerFile(dir, entries)
	})
	if err != nil {
		return blob{}, err
	}
	if err := os.Chtimes(dir, time.Time{}, time.Now()); err != nil {
		return blob{}, err
	}
	files, err := os.ReadDir(dir)
	if err != nil || len(files) != 1 {
		return blob{}, errors.Join(fmt.Errorf("the cached layer %s is damaged: remove it", dir), err)
	}
	info, err := files[0].Info()
	if err != nil {
		return blob{}, err
	}
	sum := digest.NewDigestFromEncoded(digest.SHA256, info.Name())
	return blob{
		Descriptor: oci.Descriptor{MediaType: oci.MediaTypeImageLayer, Digest: sum, Size: info.Size()},
		path:       filepath.Join(dir, info.Name()),
	}, nil
}

func pruneLayers(dir string) {
	layers, _ := os.ReadDir(dir)
	for _, layer := range layers {
		if info, err := layer.Info(); err == nil && time.Since(info.ModTime()) > layerLifetime {
			_ = os.RemoveAll(filepath.Join(dir, layer.Name())) // the next build tries again
		}
	}
}

// writeLayerFile writes one file in dir, named by its digest.
func writeLayerFile(dir string, entries []entry) error {
	file, err := os.Create(filepath.Join(dir, "layer"))
	if err != nil {
		return err
	}
	sum := digest.SHA256.Digester()
	buffer := bufio.NewWriterSize(io.MultiWriter(file, sum.Hash()), 1<<20)
	if err := errors.Join(writeLayer(buffer, entries), buffer.Flush(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(dir, sum.Digest().Encoded()))
}

func writeLayer(w io.Writer, entries []entry) error {
	archive := tar.NewWriter(w)
	written := map[File]string{} // a copy without its path, to the name that it first had
	for _, e := range entries {
		header := &tar.Header{Name: e.path[1:], Mode: tarMode(e.mode), Uid: e.uid, Gid: e.gid, ModTime: time.Unix(1e9, 0)}
		if e.capabilities != 0 {
			const effectiveV2 = 0x02000001 // followed by the permitted and inheritable sets, as in vfs_cap_data
			data, _ := binary.Append(nil, binary.LittleEndian, [5]uint32{effectiveV2, e.capabilities})
			header.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": string(data)}
		}
		original := e.File
		original.path = ""
		var err error
		switch {
		case e.kind == kindDir:
			header.Typeflag, header.Name = tar.TypeDir, header.Name+"/"
			err = archive.WriteHeader(header)
		case e.kind == kindSymlink:
			header.Typeflag, header.Linkname = tar.TypeSymlink, e.source
			err = archive.WriteHeader(header)
		case e.kind == kindText:
			header.Size = int64(len(e.source))
			err = writeEntry(archive, header, strings.NewReader(e.source))
		case written[original] != "":
			header.Typeflag, header.Linkname = tar.TypeLink, written[original]
			err = archive.WriteHeader(header)
		default:
			written[original], header.Size = header.Name, e.size
			err = writeLocalEntry(archive, header, e.source)
		}
		if err != nil {
			return fmt.Errorf("write %s: %w", e.path, err)
		}
	}
	return archive.Close()
}

func tarMode(mode fs.FileMode) int64 {
	bits := int64(mode.Perm())
	for flag, bit := range map[fs.FileMode]int64{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	return bits
}

func writeEntry(archive *tar.Writer, header *tar.Header, content io.Reader) error {
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

func writeLocalEntry(archive *tar.Writer, header *tar.Header, local string) error {
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	return writeEntry(archive, header, file)
}
