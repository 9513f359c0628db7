package build

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/podhook/podhook/hook/job/build/registry"
	"github.com/podhook/podhook/hook/job/session"
	"github.com/podhook/podhook/hook/joblog"
	"github.com/podhook/podhook/hook/spec"
)

// The limits of an image. Its size is that of its compressed layers.
const (
	maxLayers    = 256
	maxImageSize = 20 << 30
)

// target is where an image is pushed.
type target struct {
	repository *registry.Client
	tag        string
}

// descriptor and manifest hold the fields of the OCI image format that a built image needs.
type descriptor struct {
	MediaType string `json:"mediaType"`
	Digest    string `json:"digest"`
	Size      int64  `json:"size"`
}

type manifest struct {
	SchemaVersion int          `json:"schemaVersion"`
	MediaType     string       `json:"mediaType"`
	Config        descriptor   `json:"config"`
	Layers        []descriptor `json:"layers"`
}

// file is the blob's path in the build pod.
func (d descriptor) file() (string, error) {
	encoded, ok := strings.CutPrefix(d.Digest, "sha256:")
	if sum, err := hex.DecodeString(encoded); !ok || err != nil || len(sum) != 32 || d.Size <= 0 || d.Size > maxImageSize {
		return "", fmt.Errorf("the built image has an invalid blob: digest %.100q, size %d", d.Digest, d.Size)
	}
	return path.Join(imageDir, "blobs", "sha256", encoded), nil
}

// push copies the image from the pod, and returns the digest that the tag has afterwards. Of
// several jobs that build the same action at once, all use the image of the first to finish.
func (p buildPod) push(ctx context.Context, to target) (digest string, err error) {
	image, err := p.readManifest(ctx)
	if err != nil {
		return "", err
	}
	blobs, size, err := image.blobs()
	if err != nil {
		return "", spec.AuthorError(err)
	}
	defer joblog.Periodically(session.NoticePeriod, session.NoticePeriod, func(waited time.Duration) {
		p.Log.Infof("pushing %s to %s (%s)", units.BytesSize(float64(size)), p.settings.Registry, waited.Round(time.Second))
	})()
	for _, blob := range blobs {
		if err := p.upload(ctx, to.repository, blob); err != nil {
			return "", fmt.Errorf("pushing its image: %w", err)
		}
	}
	// Encoding it again drops whatever else the pod has put in, such as the URL of a layer.
	encoded, _ := json.Marshal(image) // plain values always encode
	if digest, err = to.repository.Tag(ctx, to.tag, encoded); err != nil {
		return "", fmt.Errorf("pushing its image: %w", WithAdvice(err))
	}
	return digest, nil
}

// upload streams a blob through the runner. If that fails in the pod, the registry is not blamed.
func (p buildPod) upload(ctx context.Context, repository *registry.Client, blob descriptor) error {
	file, err := blob.file()
	if err != nil {
		return err
	}
	var readErr error
	err = repository.Upload(ctx, registry.Blob{Digest: blob.Digest, Size: blob.Size, Open: func() io.ReadCloser {
		return pipe(ctx, func(ctx context.Context, w io.Writer) error {
			err := run(ctx, p.Job, w, "cat", file)
			if ctx.Err() == nil {
				readErr = err
			}
			return err
		})
	}})
	if err == nil {
		return nil
	}
	return cmp.Or(readErr, WithAdvice(err))
}

// blobs returns those of a valid manifest, and their total size.
func (m manifest) blobs() (blobs []descriptor, size int64, err error) {
	if m.SchemaVersion != 2 || m.MediaType != registry.ManifestType {
		return nil, 0, fmt.Errorf("the build's result is not one OCI image, but %.100q", m.MediaType)
	}
	blobs = append([]descriptor{m.Config}, m.Layers...)
	for _, blob := range blobs {
		if _, err := blob.file(); err != nil {
			return nil, 0, err
		}
		size += blob.Size
	}
	if len(m.Layers) > maxLayers || size > maxImageSize {
		return nil, 0, fmt.Errorf("the built image is over the limit of %d layers or %d GiB: make it smaller, or map a prebuilt one in actions.images", maxLayers, maxImageSize>>30)
	}
	return blobs, size, nil
}

func (p buildPod) readManifest(ctx context.Context) (image manifest, err error) {
	var index struct{ Manifests []descriptor }
	if err := p.readJSON(ctx, path.Join(imageDir, "index.json"), &index); err != nil {
		return image, err
	}
	if len(index.Manifests) != 1 {
		return image, errors.New("the build's result is not one image")
	}
	file, err := index.Manifests[0].file()
	if err != nil {
		return image, err
	}
	err = p.readJSON(ctx, file, &image)
	return image, err
}

func (p buildPod) readJSON(ctx context.Context, file string, into any) error {
	content := pipe(ctx, func(ctx context.Context, w io.Writer) error { return run(ctx, p.Job, w, "cat", file) })
	defer content.Close()
	data, err := io.ReadAll(io.LimitReader(content, registry.MaxManifest))
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("reading %s in the build pod: %w", file, err)
	}
	return nil
}
