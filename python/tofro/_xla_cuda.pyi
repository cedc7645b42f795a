ctc: object
