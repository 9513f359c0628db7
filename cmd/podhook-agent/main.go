// Command podhook-agent runs inside job pods. It is started by podhook, not by users.
//
//	podhook-agent copy DIR [IP NAME...]  copy this binary into DIR, and /etc/hosts with extra names (podhook-init)
//	podhook-agent provide DIR PATH...    copy this binary into DIR, and grant Everyone access to PATHs (a Windows pod's init container)
//	podhook-agent serve DIR [-- CMD...]  run as the container's PID 1, with CMD in the background
//	podhook-agent hold DIR               serve until the hook releases the pod (an init container of an action's pod)
//	podhook-agent interrupt|terminate    stop this container's processes (an exec in an action's container)
//	podhook-agent relay DIR              connect standard input and output to the server (each exec)
//	podhook-agent                        relay through a terminal, to the server in $PODHOOK_TERMINAL_RELAY (each exec on Azure)
//	podhook-agent health                 run health checks for the hook (an exec in a service's container)
//	podhook-agent idle                   wait to be stopped (podhook-init after its postStart hook; a service, until its user is known)
//	podhook-agent user USER[:GROUP]      print the IDs for these names (an exec in the container that names them)
//	podhook-agent keep                   supervise one step's processes (started by the server)
//	podhook-agent probe TEST PATH        test a volume (a step of podhook doctor)
//	podhook-agent pool VERB JSON         prepare, clean, chown or measure pooled PVCs (the containers that mount them whole)
//	podhook-agent slots ARG...           list or remove the reusable checkouts on a PVC (a step of podhook gc)
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/podhook/podhook/hook/agent/buildcontext"
	"github.com/podhook/podhook/hook/agent/cgroup"
	"github.com/podhook/podhook/hook/agent/probe"
	"github.com/podhook/podhook/hook/agent/process"
	"github.com/podhook/podhook/hook/agent/server"
	"github.com/podhook/podhook/hook/agent/slots"
	"github.com/podhook/podhook/hook/agent/terminal"
	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/version"
)

var errTerminated = errors.New("stopped by SIGTERM")

func main() {
	err := run(os.Args[1:])
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "podhook-agent:", err)
	if errors.Is(err, errTerminated) {
		os.Exit(128 + int(syscall.SIGTERM))
	}
	os.Exit(1)
}

func run(args []string) error {
	switch {
	case len(args) == 1 && args[0] == process.SupervisorArg:
		return process.Supervise()
	case len(args) == 1 && args[0] == "version":
		_, err := fmt.Println("podhook-agent", version.String())
		return err
	case len(args) == 1 && args[0] == "health":
		return server.ServeChecks(stdio{os.Stdin, os.Stdout})
	case len(args) > 0 && args[0] == "idle":
		terminated := make(chan os.Signal, 1)
		signal.Notify(terminated, syscall.SIGTERM)
		<-terminated
		return nil
	case len(args) == 2 && args[0] == "user":
		return json.NewEncoder(os.Stdout).Encode(server.LookUpUser(args[1]))
	case len(args) == 2 && args[0] == "copy":
		return copySelf(args[1])
	case len(args) > 3 && args[0] == "copy":
		return errors.Join(copySelf(args[1]), copyHosts(args[1], args[2], args[3:]))
	case len(args) > 1 && args[0] == "provide":
		return provide(args[1], args[2:])
	case len(args) == 3 && args[0] == probe.Command:
		return probe.Run(args[1], args[2], os.Stdout)
	case len(args) > 1 && args[0] == slots.Command:
		return slots.Run(args[1:], os.Stdout)
	case len(args) == 3 && args[0] == wire.PoolCommand:
		return server.MaintainPool(args[1], args[2], os.Stdout)
	case len(args) == 2 && args[0] == buildcontext.Command:
		return buildcontext.Write(os.Stdout, args[1], "/")
	case len(args) == 2 && args[0] == "relay":
		return relay(args[1])
	case len(args) == 0 && os.Getenv(terminal.Variable) != "":
		return relayThroughTerminal(os.Getenv(terminal.Variable))
	case len(args) == 2 && args[0] == "serve":
		return serveJob(args[1], nil)
	case len(args) == 2 && args[0] == "hold":
		return hold(args[1])
	case len(args) == 1 && args[0] == "interrupt":
		return process.StopContainer(syscall.SIGINT)
	case len(args) == 1 && args[0] == "terminate":
		return process.StopContainer(syscall.SIGTERM)
	case len(args) > 3 && args[0] == "serve" && args[2] == "--":
		return serveJob(args[1], args[3:])
	}
	return errors.New("podhook starts this binary inside job pods; see `podhook --help`")
}

type stdio struct {
	io.Reader
	io.WriteCloser
}

// serveJob never succeeds. The agent ends only when it is signalled, and the
// kubelet restarts a container only after a failure.
func serveJob(dir string, background []string) error {
	agent := server.New(dir)
	agent.Meter = cgroup.NewMeter(os.DirFS("/"))
	agent.SetPodUID(readPodUID())
	if err := agent.Restore(); err != nil {
		return err
	}
	return cmp.Or(serve(context.Background(), agent, dir, background), errTerminated)
}

// hold serves until the hook releases the pod. It fails if it stops for any other
// reason, so that an action never starts without its files.
func hold(dir string) error {
	ctx, release := context.WithCancel(context.Background())
	defer release()
	agent := server.New(dir)
	agent.OnRelease = release
	if err := serve(ctx, agent, dir, nil); err != nil || ctx.Err() != nil {
		return err
	}
	return errors.New("stopped before the action's files were in place")
}

func serve(ctx context.Context, agent *server.Server, dir string, background []string) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	// Go exits on these by default, and a step may signal every process it sees.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT)
	go process.Reap()

	listener, err := server.Listen(dir)
	if err != nil {
		return err
	}
	if len(background) > 0 {
		if err := startBackground(background); err != nil {
			return err
		}
	}
	return agent.Serve(ctx, listener)
}

// startBackground runs the command that a pod template gave the job container.
func startBackground(argv []string) error {
	tree, err := new(process.Launcher).Start(process.Spec{Argv: argv, Env: os.Environ()}, os.Stdout, os.Stderr)
	if err != nil {
		return err
	}
	go func() {
		if status, err := tree.Wait(); err == nil && status.Code != 0 {
			fmt.Fprintf(os.Stderr, "podhook-agent: the template's command exited with code %d %s\n", status.Code, status.NotStarted)
		}
	}()
	return nil
}

func relay(dir string) error {
	conn, err := server.Dial(dir)
	if err != nil {
		return err
	}
	// Neither side half-closes, so the relay exits when either direction ends.
	ended := make(chan error, 2)
	copyStream := func(to io.Writer, from io.Reader) {
		_, err := io.Copy(to, from)
		ended <- err
	}
	go copyStream(conn, os.Stdin)
	go copyStream(os.Stdout, conn)
	return <-ended
}

func relayThroughTerminal(dir string) error {
	conn, err := server.Dial(dir)
	if err != nil {
		return err
	}
	if terminal.Relay(os.Stdin, os.Stdout, conn) != nil {
		os.Exit(1) // print nothing: a write to a terminal with no reader would block forever
	}
	return nil
}
