// Command benchtool is the benchmark's hand inside pods.
//
//	benchtool tree DIR FILES BYTES    write a tree of text files, like an action's
//	benchtool sparse DIR FILES BYTES  write a tree of files with no content on disk
//	benchtool noise FILE BYTES        write a file that does not compress
//	benchtool serve DIR               serve a directory over HTTP, on port 8080
//	benchtool fetch URL               print what a server sends
//	benchtool github                  be a hook that makes one bare exec
//
// Under the name podhook, beside podhook's launcher, the last is the floor of any
// hook. Its request is {"pod": NAME, "argv": [...], "stdin": BYTES}.
package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "benchtool:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 1 && args[0] == "github":
		return bareExec()
	case len(args) == 2 && args[0] == "serve":
		return serve(args[1])
	case len(args) == 2 && args[0] == "fetch":
		return fetch(args[1])
	}
	var numbers []int64
	for _, arg := range args[min(2, len(args)):] {
		number, err := strconv.ParseInt(arg, 10, 64)
		if err != nil {
			return err
		}
		numbers = append(numbers, number)
	}
	switch {
	case len(args) == 4 && args[0] == "tree":
		return writeTree(args[1], numbers[0], numbers[1], text())
	case len(args) == 4 && args[0] == "sparse":
		return writeTree(args[1], numbers[0], numbers[1], (*os.File).Truncate)
	case len(args) == 3 && args[0] == "noise":
		return writeFile(args[1], numbers[0], noise)
	}
	return errors.New("unknown command")
}
