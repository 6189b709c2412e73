"""What the network predicts, averaged over its weights. All values are in standard units."""

import math

from bayesd_engine import Floats, compile_cached

MEAN, LOG_NOISE = range(OUTPUTS := 2)  # the second is the logarithm of the noise's variance
LEAST_VARIANCE, MOST_LOG_NOISE = 1e-6, 30.0

# Independent Gaussians on the weights grow vague beyond the history's range, but not in a gap within it.
# So each unit of distance from the history adds this much deviation.
DOUBT_PER_DISTANCE = 4.0


@compile_cached
def moments(
    given: Floats, hidden: Floats, output: Floats, landmarks: Floats, reach: float
) -> tuple[float, float, float, float]:
    """The mean, and the variances from noise, from the weights, and from the conditions being new.

    A layer is [mean or variance, input or lastly the bias, unit]. The hidden units are independent rectified
    Gaussians, so each output's mean and variance are exact and nothing is sampled.
    """
    inputs, units = len(given), hidden.shape[2]
    mean, of_weights = output[0, units, MEAN], output[1, units, MEAN]
    log_noise, log_noise_variance = output[0, units, LOG_NOISE], output[1, units, LOG_NOISE]
    for unit in range(units):
        centre, variance = hidden[0, inputs, unit], hidden[1, inputs, unit]
        for index in range(inputs):
            centre += hidden[0, index, unit] * given[index]
            variance += hidden[1, index, unit] * given[index] ** 2
        active = math.erfc(-centre / math.sqrt(2 * variance)) / 2
        at_kink = math.sqrt(variance / math.tau) * math.exp(-(centre**2) / (2 * variance))
        level = centre * active + at_kink
        square = (centre**2 + variance) * active + centre * at_kink
        spread = max(square - level**2, 0.0)
        mean += output[0, unit, MEAN] * level
        of_weights += output[1, unit, MEAN] * square + output[0, unit, MEAN] ** 2 * spread
        log_noise += output[0, unit, LOG_NOISE] * level
        log_noise_variance += output[1, unit, LOG_NOISE] * square + output[0, unit, LOG_NOISE] ** 2 * spread
    of_noise = math.exp(min(log_noise + log_noise_variance / 2, MOST_LOG_NOISE)) + LEAST_VARIANCE

    nearest = math.inf
    for landmark in range(len(landmarks)):
        distance = 0.0
        for index in range(inputs):
            distance += (given[index] - landmarks[landmark, index]) ** 2
        nearest = min(nearest, distance)
    return mean, of_noise, of_weights, (DOUBT_PER_DISTANCE * max(math.sqrt(nearest) - reach, 0.0)) ** 2
