"""Maps the online diarizer's decisions to the labels that the window shows.

Each cluster takes part of its label from the annotation: that of the speaker whose turns contain
most of its speech. A correction thus reaches the cluster's later speech, and survives a new pass.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from itertools import count

import numpy as np

from vqlive.diarization.annotation import Annotation
from vqlive.diarization.labels import NO_CLUSTER_ID, UNKNOWN, Label, UserConstraint
from vqlive.results import SpeakerIndex
from vqlive.units import Indices


class ClusterVotes:
    """Counts, for each cluster, the labels that its chunks have in another labeling."""

    def __init__(self) -> None:
        self.winners: dict[int, Label] = {}
        self._counts: dict[int, Counter[Label]] = {}

    def add(self, cluster_id: int, counts: Mapping[Label, int]) -> None:
        total = self._counts.setdefault(cluster_id, Counter())
        total.update(counts)
        self.winners[cluster_id] = max(total, key=total.__getitem__)

    def add_chunks(
        self, cluster_ids: Indices, label_indices: Indices, palette: list[Label]
    ) -> None:
        """Add a vote for each chunk that has both a cluster and an attributed label."""
        keys, counts = np.unique((cluster_ids << 32) + label_indices, return_counts=True)
        for key, chunk_count in zip(keys.tolist(), counts.tolist(), strict=True):
            label = palette[key & 0xFFFFFFFF]
            if key >> 32 != NO_CLUSTER_ID and label.is_attributed:
                self.add(key >> 32, {label: chunk_count})

    def merge(self, source_id: int, target_id: int) -> None:
        if source_id in self._counts:
            del self.winners[source_id]
            self.add(target_id, self._counts.pop(source_id))


class LabelMap(ABC):
    """All cluster ids that are passed in must be those after any merges.

    Attributes:
        votes: The annotation's labels for each cluster.
        previous_votes: The labels that each cluster's speech had before a change of preset.
        confirmed_labels: Those of the annotation's confirmed speakers.
    """

    def __init__(self) -> None:
        self.speaker_index: SpeakerIndex | None = None
        self.is_closed_set = False
        self.votes = ClusterVotes()
        self.previous_votes = ClusterVotes()
        self.confirmed_labels: set[Label] = set()

    def set_annotation(self, annotation: Annotation) -> None:
        """Switch to `annotation`. The caller must then add its `votes`."""
        self.votes = ClusterVotes()
        self.confirmed_labels = set(map(annotation.get_label, annotation.confirmed))

    def merge_clusters(self, source_id: int, target_id: int) -> None:
        self.votes.merge(source_id, target_id)
        self.previous_votes.merge(source_id, target_id)

    def record_decision(self, cluster_id: int, label: Label) -> Label:
        """Note a cluster's latest decision, and return the label to store for it."""
        return label

    @abstractmethod
    def set_aliases(self, aliases: Mapping[int, int]) -> None: ...

    def get_state(self, cluster_id: int) -> object:
        """Return a value that changes whenever a decision changes the cluster's earlier labels."""
        return self.votes.winners.get(cluster_id)

    def is_confirmed_name(self, label: Label | None) -> bool:
        return label is not None and label.is_named and label in self.confirmed_labels

    def get_label(self, cluster_id: int, decided_label: Label) -> Label:
        """Return the label to show where the diarizer gave the cluster `decided_label`."""
        if not decided_label.is_attributed:
            return decided_label
        annotated_label = self.votes.winners.get(cluster_id)
        if annotated_label and self.is_confirmed_name(annotated_label):
            return annotated_label
        cluster_id, label = self._get_own_label(cluster_id, decided_label)
        annotated_label = self.votes.winners.get(cluster_id)
        if label.speaker_id:
            is_denied = self.is_confirmed_name(label) and self._denies_names(annotated_label)
            return annotated_label if annotated_label and is_denied else label
        if annotated_label and (annotated_label.guest or self.is_confirmed_name(annotated_label)):
            return annotated_label
        return self._number_guest(cluster_id, label)

    def get_constraints(self) -> dict[int, UserConstraint]:
        """Return what the corrections imply for the diarizer, by cluster id."""
        confirmed_ids = [label.speaker_id for label in self.confirmed_labels if label.speaker_id]
        constraints = {}
        for cluster_id, label in self.votes.winners.items() if self.confirmed_labels else ():
            confirmations = {
                speaker_id: speaker_id == label.speaker_id
                for speaker_id in confirmed_ids
                if speaker_id == label.speaker_id or self._denies_names(label)
            }
            is_confirmed = label in self.confirmed_labels
            constraints[cluster_id] = UserConstraint(label, is_confirmed, confirmations)
        return constraints

    def _denies_names(self, annotated_label: Label | None) -> bool:
        """Return whether a cluster with this label cannot take another one's confirmed name."""
        return not self.is_closed_set or annotated_label in self.confirmed_labels

    def _is_removed(self, label: Label) -> bool:
        index = self.speaker_index
        return bool(index and label.speaker_id and label.speaker_id not in index.index_by_id)

    @abstractmethod
    def _get_own_label(self, cluster_id: int, decided_label: Label) -> tuple[int, Label]:
        """Return the cluster's alias, or else its own id, and that one's uncorrected label."""

    @abstractmethod
    def _number_guest(self, cluster_id: int, label: Label) -> Label:
        """Return `label`, which has no name, with a guest number that nobody else has."""


class ReplayLabelMap(LabelMap):
    """Shows each decision as it was made, but with the guest numbers of the offline turns."""

    def __init__(self) -> None:
        super().__init__()
        self._used_numbers: set[int] = set()
        self._number_by_decided: dict[int, int] = {}

    def set_annotation(self, annotation: Annotation) -> None:
        super().set_annotation(annotation)
        self._used_numbers = annotation.guest_numbers
        self._number_by_decided = {}

    def set_aliases(self, aliases: Mapping[int, int]) -> None:
        """Do nothing, since a new limit repeats the whole online pass."""

    def _get_own_label(self, cluster_id: int, decided_label: Label) -> tuple[int, Label]:
        return cluster_id, UNKNOWN if self._is_removed(decided_label) else decided_label

    def _number_guest(self, cluster_id: int, label: Label) -> Label:
        if label.guest is None:
            return label
        if label.guest not in self._number_by_decided:
            number = next(n for n in count(label.guest) if n not in self._used_numbers)
            self._used_numbers.add(number)
            self._number_by_decided[label.guest] = number
        return label._replace(guest=self._number_by_decided[label.guest])


class LiveLabelMap(LabelMap):
    """Gives a guest's earlier speech the latest label of its cluster, which may be a name.

    Guests are numbered here, and not by the diarizer, so that the numbers outlast a change of
    preset.
    """

    def __init__(self) -> None:
        super().__init__()
        self._latest_labels: dict[int, Label] = {}
        self._aliases: Mapping[int, int] = {}
        self._number_by_cluster: dict[int, int] = {}
        self._max_annotated_number = 0  # including those of undone corrections

    def set_annotation(self, annotation: Annotation) -> None:
        super().set_annotation(annotation)
        self._max_annotated_number = max(self._max_annotated_number, *annotation.guest_numbers, 0)

    def merge_clusters(self, source_id: int, target_id: int) -> None:
        super().merge_clusters(source_id, target_id)
        if number := self._number_by_cluster.get(source_id):
            self._number_by_cluster.setdefault(target_id, number)
        if label := self._latest_labels.pop(source_id, None):
            self._latest_labels.setdefault(target_id, label)

    def record_decision(self, cluster_id: int, label: Label) -> Label:
        if cluster_id < 0:  # one turn, whose label never changes
            return label
        # A name that a correction has caused is not stored, so that Undo removes it everywhere.
        if label == self.votes.winners.get(cluster_id) and self.is_confirmed_name(label):
            return self._latest_labels.get(cluster_id, label)
        self._latest_labels[cluster_id] = label
        return label

    def set_aliases(self, aliases: Mapping[int, int]) -> None:
        self._aliases = aliases

    def get_state(self, cluster_id: int) -> object:
        latest_label = self._latest_labels.get(cluster_id)
        previous_label = self.previous_votes.winners.get(cluster_id)
        return super().get_state(cluster_id), latest_label, previous_label

    def _get_own_label(self, cluster_id: int, decided_label: Label) -> tuple[int, Label]:
        label = decided_label
        if not label.speaker_id or self._is_removed(label):
            cluster_id = self._aliases.get(cluster_id, cluster_id)
            label = self._latest_labels.get(cluster_id, label)
        return cluster_id, UNKNOWN if self._is_removed(label) else label

    def _number_guest(self, cluster_id: int, label: Label) -> Label:
        numbers = self._number_by_cluster
        previous_label = self.previous_votes.winners.get(cluster_id)
        if previous_label and previous_label.guest:
            numbers[cluster_id] = previous_label.guest
        elif cluster_id > 0 and label.guest and cluster_id not in numbers:
            numbers[cluster_id] = max(self._max_annotated_number, *numbers.values(), 0) + 1
        return label._replace(guest=numbers.get(cluster_id, label.guest))
