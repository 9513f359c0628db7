package template

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
)

// Amend lets change edit the merged pod as a typed value. It may set and clear
// fields, and append to lists or shorten them at the end, but not reorder a list of objects.
// Fields that the types do not know stay as they are.
func (m *Manifest) Amend(change func(*corev1.Pod) error) error {
	changed := m.Pod.DeepCopy()
	if err := change(changed); err != nil {
		return err
	}
	before, err := toObject(m.Pod)
	if err != nil {
		return err
	}
	after, err := toObject(changed)
	if err != nil {
		return err
	}
	pod, err := decodeObject(m.JSON)
	if err != nil {
		return err
	}
	overlay(pod, before, after)
	m.Pod = &corev1.Pod{}
	m.JSON, err = toTyped(pod, m.Pod)
	return err
}

// MoveInitContainers makes the init containers the pod's first regular containers.
func (m *Manifest) MoveInitContainers() error {
	pod, err := decodeObject(m.JSON)
	if err != nil {
		return err
	}
	spec := get[object](pod, "spec")
	spec["containers"] = append(get[[]any](spec, "initContainers"), get[[]any](spec, "containers")...)
	delete(spec, "initContainers")
	m.Pod = &corev1.Pod{}
	m.JSON, err = toTyped(pod, m.Pod)
	return err
}

// overlay returns value with what differs between before and after.
func overlay(value, before, after any) any {
	switch after := after.(type) {
	case object:
		o := get[object](value)
		if o == nil {
			return after
		}
		for key, item := range after {
			if old := get[any](before, key); !reflect.DeepEqual(old, item) {
				o[key] = overlay(o[key], old, item)
			}
		}
		for key := range get[object](before) {
			if _, kept := after[key]; !kept {
				delete(o, key)
			}
		}
		return o
	case []any:
		list, old := get[[]any](value), get[[]any](before)
		kept := min(len(old), len(after))
		for i := range kept {
			list[i] = overlay(list[i], old[i], after[i])
		}
		return append(list[:kept], after[kept:]...)
	}
	return after
}
