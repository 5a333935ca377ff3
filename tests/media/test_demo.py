import numpy as np

from casr_studio.demo.videos import render_demo
from casr_studio.features.extraction import Extractor, extract
from casr_studio.media.video.reader import open_video


def test_the_demos_actions_can_be_told_from_its_pixels(tmp_path):
    videos = render_demo(tmp_path)
    assert [video.test for video in videos] == [False] * 4 + [True] * 2
    names, features, classes = videos[0].truth.names, [], []
    for demo in videos:
        with open_video(demo.path) as video:
            assert len(video) == demo.truth.length == demo.truth.labelled_frames
        features.append(extract(demo.path, Extractor()).features)
        frames = video.timebase.nearest_frames(np.arange(len(features[-1])) / 10)
        classes.append(demo.truth.to_classes(names)[frames])

    known, targets = np.vstack(features[:4]), np.eye(len(names))[np.hstack(classes[:4])]
    weights = np.linalg.solve(known.T @ known + np.eye(known.shape[1]), known.T @ targets)
    assert np.mean((np.vstack(features[4:]) @ weights).argmax(1) == np.hstack(classes[4:])) > 0.8
