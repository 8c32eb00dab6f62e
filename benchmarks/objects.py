"""Synthetic packages and scanned parts, with known answers."""

import string

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from poseclust.recognition.sample import paste

SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
FAMILY = 4  # packages that share their upper half
FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX)

# Parts as blocks, each from one corner to the other, in millimetres. The look-alike has the bracket's base.
BRACKET = [((0, 0, 0), (80, 40, 10)), ((0, 0, 10), (10, 40, 50))]
LOOK_ALIKE = [((0, 0, 0), (80, 40, 10)), ((35, 0, 10), (45, 40, 50))]


def _print(seed, width, height):
    """Words and shapes on a mottled ground. All prints share their letters, as real ones do."""
    rng = np.random.default_rng(seed)
    ground = rng.integers(120, 256, (height // 14, width // 14), np.uint8)
    picture = cv2.resize(ground, (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(8):
        corners = rng.integers(0, (width, height)) + rng.integers(-25, 25, (5, 2))
        cv2.fillPoly(picture, [corners.astype(np.int32)], int(rng.integers(256)), cv2.LINE_AA)
    for _ in range(8):
        word, place = "".join(rng.choice(list(string.ascii_letters), 4)), rng.integers(0, (width - 40, height)).tolist()
        cv2.putText(picture, word, place, int(rng.choice(FONTS)), rng.uniform(0.6, 1.4), int(rng.integers(90)), 2)
    return picture


def package(number):
    return np.vstack([_print((0, number // FAMILY), 300, 200), _print((1, number), 300, 200)])


def shelf(numbers, rng):
    """A picture of these packages in rows of four, each at its own size and slant."""
    scene = np.full((300 * -(-len(numbers) // 4), 960), 128, np.float32)
    for place, number in enumerate(numbers):
        outline = SQUARE * (195, 260) * rng.uniform(0.5, 1) + rng.uniform(-10, 10, (4, 2))
        paste(scene, package(number), outline + (20 + 240 * (place % 4), 20 + 300 * (place // 4)))
    return rng.normal(cv2.GaussianBlur(scene, (0, 0), 0.7), 3).clip(0, 255).astype(np.uint8)


def surface(blocks, rng, spacing=2.0):
    """Random points on the outside of the blocks, and their outward normals."""
    points, normals = [], []
    for low, high in np.array(blocks, float):
        for normal in np.vstack([np.eye(3), -np.eye(3)]):
            face = rng.uniform(low, high, (int(np.prod((high - low)[normal == 0]) / spacing**2), 3))
            points.append(np.where(normal > 0, high, np.where(normal < 0, low, face)))
            normals.append(np.broadcast_to(normal, face.shape))
    points, normals = np.vstack(points), np.vstack(normals)
    outside = ~_inside(points + 1e-6 * normals, blocks)
    return points[outside], normals[outside]


def _inside(points, blocks):
    return np.any([((points > low) & (points < high)).all(axis=-1) for low, high in blocks], axis=0)


def scan(parts, rng, viewpoint=None):
    """A cluttered scan of the parts over a floor, and coarse matches from the bracket to whatever has its shape.

    Returns keywords of `find_objects` for the matches and for the clouds, and each part's true 4x4 pose.
    """
    template = surface(BRACKET, rng)[0]
    clouds, src, dst, truth = [rng.uniform((-80, -80, -70), (130 * len(parts), 80, -70), (6000, 3))], [], [], []
    for index, blocks in enumerate(parts):
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_quat(rng.normal(size=4)).as_matrix()
        pose[:3, 3] = (130 * index, 0, 0) - pose[:3, :3] @ (40, 20, 25)
        points = surface(blocks, rng)[0]
        if viewpoint is not None:
            rays = (viewpoint - pose[:3, 3]) @ pose[:3, :3] - points
            steps = np.geomspace(0.01, 100, 120)[:, None, None] / np.linalg.norm(rays, axis=1, keepdims=True)
            points = points[~_inside(points + steps * rays, blocks).any(axis=0)]
        shared = rng.choice(points if blocks is BRACKET else points[points[:, 2] < 10], 40, replace=False)
        clouds.append(points @ pose[:3, :3].T + pose[:3, 3])
        src.append(shared + rng.normal(0, 1.5, shared.shape))
        dst.append(shared @ pose[:3, :3].T + pose[:3, 3])
        truth.append(pose)
    clouds.append(rng.uniform((-80, -80, -70), (130 * len(parts), 80, 70), (1500, 3)))
    scene = rng.normal(np.vstack(clouds), 0.2)
    src, dst = np.vstack([*src, rng.choice(template, 400)]), np.vstack([*dst, rng.choice(scene, 400)])
    clouds = {"template_points": [template], "scene_points": scene, "viewpoint": viewpoint}
    return {"src": src, "dst": dst, "model": "rigid"}, clouds, truth
