package compat

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/gorilla/websocket"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const namespace = "ci"

// unknownGreeting comes from an agent that no podhook can talk to, so a call gives up at once.
const unknownGreeting = `{"podhook":1000000,"version":"unknown"}` + "\n"

// apiServer is a mock of the Kubernetes API. It serves the objects that it is
// given, records what podhook does, and refuses to create any pod.
type apiServer struct {
	*httptest.Server

	mu   sync.Mutex
	pods []corev1.Pod
	// accessModes holds the PVCs, by name.
	accessModes map[string]corev1.PersistentVolumeAccessMode
	// greeting is what the agent says on the first exec.
	greeting string
	// postStart lets a dry run admit a pod without an init container.
	postStart bool
	seen      requests
}

// requests is what podhook has asked of an apiServer.
type requests struct {
	// pods and secrets are the bodies of the requests to create them.
	pods, secrets []json.RawMessage
	// deleted holds pod names, and execs and logs hold POD/CONTAINER.
	deleted, execs, logs []string
	// reply is the line with which podhook answered the agent's greeting.
	reply string
}

func newAPIServer(t *testing.T) *apiServer {
	t.Helper()
	a := &apiServer{greeting: unknownGreeting}
	mux := http.NewServeMux()
	locked := func(pattern string, handle func(*http.Request) (int, any)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			a.mu.Lock()
			defer a.mu.Unlock()
			code, body := handle(r)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(code)
			_ = json.NewEncoder(w).Encode(body) // podhook may have hung up
		})
	}
	const core = "/api/v1/namespaces/{namespace}"
	locked("GET "+core+"/pods", a.listPods)
	locked("GET /api/v1/pods", a.listPods)
	locked("POST "+core+"/pods", a.createPod)
	locked("GET "+core+"/pods/{name}", a.getPod)
	locked("DELETE "+core+"/pods/{name}", a.deletePod)
	locked("GET "+core+"/pods/{name}/log", a.getLog)
	mux.HandleFunc(core+"/pods/{name}/exec", a.exec)
	locked("POST "+core+"/secrets", a.createSecret)
	locked("GET "+core+"/persistentvolumeclaims/{name}", a.getPVC)
	locked("GET "+core+"/{resource}", emptyList)
	locked("GET /api/v1/{resource}", emptyList)
	locked("GET "+core, func(*http.Request) (int, any) { return http.StatusOK, corev1.Namespace{} })
	locked("POST /apis/authorization.k8s.io/", func(*http.Request) (int, any) {
		return http.StatusCreated, json.RawMessage(`{"status": {"allowed": true}}`)
	})
	locked("/", func(*http.Request) (int, any) { return notFound() })
	a.Server = httptest.NewServer(mux)
	t.Cleanup(a.Close)
	return a
}

func (a *apiServer) addPod(pod corev1.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pods = append(a.pods, pod)
}

func (a *apiServer) setPVC(name string, mode corev1.PersistentVolumeAccessMode) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.accessModes = map[string]corev1.PersistentVolumeAccessMode{name: mode}
}

func (a *apiServer) setGreeting(line string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.greeting = line
}

func (a *apiServer) requests() requests {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.seen
}

func failure(code int, reason metav1.StatusReason) (int, any) {
	return code, metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: "mock: " + string(reason),
	}
}

func emptyList(*http.Request) (int, any) { return http.StatusOK, metav1.List{} }

func notFound() (int, any) { return failure(http.StatusNotFound, metav1.StatusReasonNotFound) }

func (a *apiServer) find(r *http.Request) int {
	return slices.IndexFunc(a.pods, func(pod corev1.Pod) bool { return pod.Name == r.PathValue("name") })
}

func (a *apiServer) getPod(r *http.Request) (int, any) {
	if i := a.find(r); i >= 0 {
		return http.StatusOK, a.pods[i]
	}
	return notFound()
}

func (a *apiServer) listPods(r *http.Request) (int, any) {
	selector, err := labels.Parse(r.FormValue("labelSelector"))
	if err != nil {
		return failure(http.StatusBadRequest, metav1.StatusReasonBadRequest)
	}
	others := func(pod corev1.Pod) bool { return !selector.Matches(labels.Set(pod.Labels)) }
	return http.StatusOK, corev1.PodList{Items: slices.DeleteFunc(slices.Clone(a.pods), others)}
}

func (a *apiServer) createPod(r *http.Request) (int, any) {
	body, _ := io.ReadAll(r.Body) // a cut body fails the comparison
	if r.URL.Query().Has("dryRun") {
		if !a.postStart && bytes.Contains(body, []byte("PODHOOK_POD_UID")) {
			return failure(http.StatusForbidden, metav1.StatusReasonForbidden)
		}
		return http.StatusCreated, json.RawMessage(body)
	}
	a.seen.pods = append(a.seen.pods, body)
	return failure(http.StatusForbidden, metav1.StatusReasonForbidden)
}

func (a *apiServer) deletePod(r *http.Request) (int, any) {
	i := a.find(r)
	if i < 0 {
		return notFound()
	}
	pod := a.pods[i]
	var options metav1.DeleteOptions
	if json.NewDecoder(r.Body).Decode(&options) == nil && options.Preconditions != nil && options.Preconditions.UID != nil && *options.Preconditions.UID != pod.UID {
		return failure(http.StatusConflict, metav1.StatusReasonConflict)
	}
	a.pods, a.seen.deleted = slices.Delete(a.pods, i, i+1), append(a.seen.deleted, pod.Name)
	return http.StatusOK, pod
}

func containerOf(r *http.Request) string {
	return r.PathValue("name") + "/" + r.URL.Query().Get("container")
}

func (a *apiServer) getLog(r *http.Request) (int, any) {
	a.seen.logs = append(a.seen.logs, containerOf(r))
	return http.StatusOK, "a log line"
}

func (a *apiServer) createSecret(r *http.Request) (int, any) {
	body, _ := io.ReadAll(r.Body) // a cut body fails the comparison
	a.seen.secrets = append(a.seen.secrets, body)
	return http.StatusCreated, json.RawMessage(body)
}

func (a *apiServer) getPVC(r *http.Request) (int, any) {
	mode, ok := a.accessModes[r.PathValue("name")]
	if !ok {
		return notFound()
	}
	return http.StatusOK, corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: r.PathValue("name"), Namespace: namespace},
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{mode}},
	}
}

// exec plays an agent that sends its greeting, and hangs up as soon as podhook
// sends more than its own.
func (a *apiServer) exec(w http.ResponseWriter, r *http.Request) {
	const stdin, stdout = 0, 1 // the first byte of a message is its stream
	a.mu.Lock()
	greeting := a.greeting
	a.greeting, a.seen.execs = unknownGreeting, append(a.seen.execs, containerOf(r))
	a.mu.Unlock()

	conn, err := (&websocket.Upgrader{Subprotocols: []string{"v5.channel.k8s.io"}}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	err = conn.WriteMessage(websocket.BinaryMessage, append([]byte{stdout}, greeting...))
	for received := []byte(nil); err == nil; {
		var message []byte
		if _, message, err = conn.ReadMessage(); len(message) == 0 || message[0] != stdin {
			continue
		}
		received = append(received, message[1:]...)
		if line, rest, _ := bytes.Cut(received, []byte("\n")); len(rest) > 0 {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.seen.reply = string(line)
			return
		}
	}
}
