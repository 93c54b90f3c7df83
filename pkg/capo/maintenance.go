package capo

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbhealth/lbhealth/pkg/lb"
)

// SetMaintenance gives a Machine of a listed cluster the annotation lb.DrainKey, or removes it and the label of that name.
func (c *Client) SetMaintenance(ctx context.Context, namespace, machine string, on bool) error {
	type object = map[string]any
	metadata := object{"annotations": object{lb.DrainKey: "true"}}
	if !on {
		metadata = object{"annotations": object{lb.DrainKey: nil}, "labels": object{lb.DrainKey: nil}}
	}
	patch, _ := json.Marshal(object{"metadata": metadata}) // it has only strings
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	all := c.resource(*c.layout.Load(), machines, query{namespace: namespace})
	if _, err := all.Patch(ctx, machine, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "lbhealth-drain"}); err != nil {
		return fmt.Errorf("annotate Machine %s: %w", key(namespace, machine), err)
	}
	return nil
}
