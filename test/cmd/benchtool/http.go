package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

func serve(dir string) error {
	server := http.Server{Addr: ":8080", Handler: http.FileServer(http.Dir(dir)), ReadHeaderTimeout: time.Minute}
	return server.ListenAndServe()
}

func fetch(url string) error {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}
