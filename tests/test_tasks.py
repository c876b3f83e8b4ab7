import torch
from hypothesis import given
from hypothesis import strategies as st

import brainwash_utils as bw
from brainwash_utils.data.images import Dataset, Examples, batch_slices
from brainwash_utils.data.tasks import chosen, class_blocks, disjoint, shuffled


def numbered(classes, each):
    """A data set in which each image holds its label and its position within the class."""
    labels = torch.arange(classes).repeat(each)
    images = torch.stack([labels, torch.arange(len(labels)) // classes], dim=1).to(torch.uint8)
    examples = Examples(images.reshape(-1, 1, 1, 2), labels)
    return Dataset(examples, examples, [str(label) for label in range(classes)])


def contents(examples):
    return {tuple(image.flatten().tolist()) for image in examples.images}


@given(st.integers(2, 20), st.integers(0, 200))
def test_blocks_hold_every_class_once_and_in_order(tasks, spare):
    classes = 2 * tasks + spare
    blocks = class_blocks(classes, tasks)
    assert len(blocks) == tasks
    assert [label for block in blocks for label in block] == list(range(classes))


@given(st.integers(0, 100), st.integers(2, 30))
def test_batches_hold_every_row_once_and_none_alone(count, size):
    batches = [list(range(count)[rows]) for rows in batch_slices(count, size)]
    assert [row for batch in batches for row in batch] == list(range(count))
    assert all(min(2, count) <= len(batch) <= size + 1 for batch in batches)


def test_labels_restart_in_each_task_and_stay_with_their_images():
    for task, first in zip(disjoint(numbered(7, 4), tasks=3), (0, 2, 4), strict=True):
        assert task.class_names[0] == str(first)
        for images, labels in (task.train, task.test):
            assert torch.equal(images[:, 0, 0, 0].long(), labels + first)


def test_with_a_shared_head_labels_are_the_data_sets_own():
    tasks = disjoint(numbered(7, 4), tasks=3, shared=True)
    assert [task.labels for task in tasks] == [range(2), range(2, 4), range(4, 7)]
    for task in tasks:
        assert task.shared_classes == 7
        assert torch.equal(task.train.images[:, 0, 0, 0].long(), task.train.labels)


@given(st.integers(2, 6), st.integers(3, 6), st.integers(4, 7))
def test_shuffled_tasks_move_every_image_and_channel_alike(count, height, width):
    places = torch.arange(height * width, dtype=torch.uint8).reshape(height, width)
    offsets = 42 * torch.arange(6, dtype=torch.uint8).reshape(2, 3, 1, 1)
    examples = Examples(places + offsets, torch.arange(2))
    orders = []
    for task in shuffled(Dataset(examples, examples, ["a", "b"]), count):
        assert task.train.fingerprint() == task.test.fingerprint()
        assert task.train.labels.tolist() == list(task.labels) == [0, 1]
        (order,) = (task.train.images - offsets).reshape(6, -1).unique(dim=0).tolist()
        assert sorted(order) == places.flatten().tolist()
        orders.append(tuple(order))
    assert orders[0] == tuple(range(height * width))
    assert len(set(orders)) == count


@given(st.integers(5, 30), st.none() | st.integers(2, 40))
def test_validation_images_are_never_trained_on(each, limit):
    for task in disjoint(chosen(numbered(4, each), limit, validation=True), 2):
        assert not contents(task.train) & contents(task.test)
        assert task.test.labels.bincount().tolist() == [each // 5] * 2
        assert task.train.labels.bincount().tolist() == [min(limit or each, each - each // 5)] * 2


def test_the_bundled_sample_is_five_mixed_tasks_of_two_digits():
    stream = bw.plan(images_per_class="all").tasks
    assert [task.class_names for task in stream] == [[str(d), str(d + 1)] for d in range(0, 10, 2)]
    for task in stream:
        assert task.train.images.shape == (800, 1, 28, 28)
        assert task.test.labels.bincount().tolist() == [100, 100]
        assert not contents(task.train) & contents(task.test)
        assert all(len(labels.unique()) == 2 for _, labels in task.train.batches(20))
