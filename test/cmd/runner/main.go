// Command runner is the mock of GitHub's runner, for use inside a runner pod.
//
//	runner idle     the container's first process
//	runner serve    answers a runner.Client on standard input and output
//	runner work     runs a job under GitHub's own runner instead; see package worker
//	runner direct   see package directpath
//	runner inject   see package injector
package main

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/podhook/podhook/test/chaos/injector"
	"github.com/podhook/podhook/test/directpath"
	"github.com/podhook/podhook/test/runner"
	"github.com/podhook/podhook/test/worker"
)

func main() {
	injector.Init()
	var err error
	switch strings.Join(os.Args[1:], " ") {
	case "idle":
		idle()
	case "serve":
		stdio := struct {
			io.Reader
			io.WriteCloser
		}{os.Stdin, os.Stdout}
		err = runner.Serve(stdio)
	case "work":
		err = worker.Serve(runner.Home, os.Stdin, os.Stdout)
	case "direct":
		err = directpath.Serve(os.Stdin, os.Stdout)
	default:
		fmt.Fprintln(os.Stderr, "usage: runner idle|serve|work|direct")
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "runner:", err)
		os.Exit(1)
	}
}

// idle reaps orphans until it is told to stop.
func idle() {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGCHLD, syscall.SIGINT, syscall.SIGTERM)
	for <-signals == syscall.SIGCHLD {
		for pid := 1; pid > 0; {
			pid, _ = syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		}
	}
}
