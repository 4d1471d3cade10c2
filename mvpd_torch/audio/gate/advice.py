"""The remedies that refusals and cautions give. None may assume that the patient has a strong voice."""

HOLD_IT = "record the vowel again, held steadily for about three seconds or as long as the voice allows"
SAY_IT = "record at least one whole sentence, spoken as usual"
FOR_A_WEAK_VOICE = "If the voice is weak or whispered, move the microphone closer to the mouth, in a quiet room"
CHECK_THE_MICROPHONE = "check that the right microphone is connected and switched on, and record again"
LOWER_THE_LEVEL = "lower the input level or move the microphone further from the mouth"
CHANGE_THE_RECORDER = "close other programs, or use another cable or recorder"
