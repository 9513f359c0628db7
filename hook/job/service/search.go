package service

import (
	"context"
	"slices"

	"github.com/podhook/podhook/hook/job/session"
)

// searchedLines is how much of the end of each log Logged reads.
const searchedLines = 200

// Logged returns the labels of the services that have recently logged a matching line.
func Logged(ctx context.Context, s *session.Session, match func(line string) bool) (labels []string) {
	if s.PeekFailed() {
		return nil
	}
	for _, service := range s.State.Services {
		if slices.ContainsFunc(readLog(ctx, s, service.Container, searchedLines, false), match) {
			labels = append(labels, service.Label)
		}
	}
	return labels
}
