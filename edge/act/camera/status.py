from edge.act.camera.records import CameraStatus as CameraStatus
