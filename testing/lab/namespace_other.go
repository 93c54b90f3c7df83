//go:build !linux

package lab

import "errors"

func (Host) visit(func() error) error { return errors.New("the lab's hosts need Linux") }
