"""An OpenCV script with one import changed: find a photograph pasted into another. Writes opencv_drop_in.png."""

import numpy as np
from sklearn.datasets import load_sample_image

import poseclust
import poseclust.opencv as cv2  # was: import cv2

photo, scene = (cv2.cvtColor(load_sample_image(name), cv2.COLOR_RGB2BGR) for name in ("china.jpg", "flower.jpg"))
height, width = photo.shape[:2]
corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
pasted = np.float32([[170, 30], [590, 120], [520, 390], [70, 300]])
warp = cv2.getPerspectiveTransform(corners, pasted)
scene = cv2.warpPerspective(photo, warp, scene.shape[1::-1], scene, borderMode=cv2.BORDER_TRANSPARENT)

sift = cv2.SIFT_create(1500)
photo_keypoints, photo_descriptors = sift.detectAndCompute(photo, None)
scene_keypoints, scene_descriptors = sift.detectAndCompute(scene, None)
candidates = cv2.BFMatcher().knnMatch(photo_descriptors, scene_descriptors, k=2)

# As before: the ratio test, then findHomography.
good = cv2.from_keypoints(photo_keypoints, scene_keypoints, candidates, ratio=0.8)
matrix, mask = cv2.findHomography(good.src, good.dst, cv2.RANSAC, 3.0)
outline = cv2.perspectiveTransform(corners[None], matrix)[0]
print(f"findHomography: {mask.sum()} of {len(mask)} matches, corners within {np.abs(outline - pasted).max():.2f} px")

# One step further: no ratio test and no threshold, with the keypoints' scores, sizes and angles as hints.
every = cv2.from_keypoints(photo_keypoints, scene_keypoints, candidates)
pose = poseclust.find_pose(every.src, every.dst, **every.hints)
error = np.abs(pose.transform(corners) - pasted).max()
print(f"find_pose: {len(pose.indices)} of {len(every.src)} matches, corners within {error:.2f} px")

cv2.polylines(scene, [np.int32(outline.round())], True, (0, 255, 255), 2)
shown = [every.matches[row] for row in pose.indices[::10]]
flags = cv2.DrawMatchesFlags_NOT_DRAW_SINGLE_POINTS
picture = cv2.drawMatches(photo, photo_keypoints, scene, scene_keypoints, shown, None, flags=flags)
cv2.imwrite("opencv_drop_in.png", picture)
