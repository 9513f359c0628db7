package mirror

import "fmt"

// A sizeBudget counts the ignored entries of a directory against the limits
// above which it is heavy. A nil sizeBudget counts nothing.
type sizeBudget struct {
	files, dirs, bytes int64 // remaining
	// skipTracked leaves tracked files uncounted. It is used only on a second
	// pass, because it requires reading Git's index.
	skipTracked bool
}

func (s *sizeBudget) add(e entry) {
	switch {
	case s == nil:
	case e.kind == kindDir:
		s.dirs--
	default:
		s.files--
		s.bytes -= e.size
	}
}

func (s *sizeBudget) exceeded() bool { return s != nil && min(s.files, s.dirs, s.bytes) < 0 }

func (s *sizeBudget) exhaust() { s.files = -1 }

// remainingEntries returns an upper bound on the entries that still fit.
func (s *sizeBudget) remainingEntries() int { return int(min(s.files, 1<<29) + min(s.dirs, 1<<29)) }

func (s *scanner) mayBeHeavy(p scanDir, sc scope) bool {
	return s.rules.heavyFiles > 0 && p.path != "" && sc.budget == nil && !sc.sparse && !sc.forced && !sc.excluded
}

// scanIgnored scans a git-ignored directory: fully if it is within the limits,
// and otherwise only for tracked or force-included files. A heavy directory is
// not counted again until its own entries change, as they do when it is cleaned
// or recreated.
func (s *scanner) scanIgnored(p scanDir, sc scope, out *scanResult) {
	fingerprint := noteValue{note{noteHeavy, p.path}, fmt.Sprint(p.self.inode, p.self.ctime, s.rules.heavyFiles, s.rules.heavyBytes)}
	known := s.index.notes[fingerprint.note] == fingerprint.value
	if !known {
		if p.only = nil; s.tryInFull(p, sc, false, out) {
			return
		}
		p.listed = true
	}
	if sc.repo != nil {
		s.watch.dependOn(p.path, sc.repo.indexFile, s.clock)
	}
	if !known {
		if sc.repo.tracksBelow(p.path) && s.tryInFull(p, sc, true, out) {
			return
		}
		out.notes = append(out.notes, fingerprint)
	}
	out.left = append(out.left, Skipped{p.path, Heavy})
	sc.sparse = true
	s.read(p, sc, out)
}

func (s *scanner) tryInFull(p scanDir, sc scope, skipTracked bool, out *scanResult) bool {
	sc.budget = &sizeBudget{s.rules.heavyFiles, s.rules.heavyFiles, s.rules.heavyBytes, skipTracked}
	trial := newScanResult(s.index)
	if s.read(p, sc, trial); sc.budget.exceeded() {
		s.watch.remove(trial.watches)
		return false
	}
	s.listed.Add(int64(trial.listed))
	out.add(trial)
	return true
}

// wanted reports whether an entry is sent even though it is in a heavy directory.
func (s *scanner) wanted(dir string, e entry, sc scope) bool {
	sc = s.narrow(dir, e, sc)
	return !sc.sparse || e.kind == kindDir && s.wantedBelow(join(dir, e.name), sc)
}

func (s *scanner) wantedBelow(dir string, sc scope) bool {
	return s.patterns.IncludesBelow(dir) || sc.repo.tracksBelow(dir)
}
