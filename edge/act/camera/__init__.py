"""ONVIF cameras.

`aim` says where to point, `priority` whether to, and `mount` how a camera counts its angles.
`driver` joins them to one camera's `head`, and `output` runs that on a thread. `ptz`, `session`
and `replies` speak ONVIF.
"""
